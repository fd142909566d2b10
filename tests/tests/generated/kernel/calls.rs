//! Calls, and the functions that they bring into being.

use std::mem;

use super::statement::{Company, Place};
use super::values::Type;
use super::writer::{Function, Writer, emit};

/// The registers that a function receives. Those of 64 bits come first, so that all are aligned.
const PARAMETERS: [(&str, Type); 9] = [
    ("%w", Type::B64),
    ("%input", Type::B64),
    ("%output", Type::B64),
    ("%any", Type::B64),
    ("%hash", Type::B32),
    ("%a", Type::B32),
    ("%u", Type::B32),
    ("%team", Type::B32),
    ("%depth", Type::B32),
];
const PACKED_BYTES: u32 = 56;

#[derive(Clone)]
pub struct Callee {
    name: String,
    /// The company that it must be called in.
    company: Company,
    may_exit: bool,
    /// Its parameters are in one array, as those of a structure are.
    packed: bool,
    /// How deep its statements nest.
    depth: u32,
}

impl Callee {
    /// Each parameter's address, given how the names begin.
    fn addresses(&self, prefix: &str) -> Vec<String> {
        let mut end = 0;
        let address = |(index, (_, ty)): (usize, &(&str, Type))| {
            let offset = end;
            end += ty.bits() / 8;
            if self.packed { format!("[{prefix}+{offset}]") } else { format!("[{prefix}{index}]") }
        };
        PARAMETERS.iter().enumerate().map(address).collect()
    }

    /// The parameters' declarations, and their names.
    fn parameters(&self, prefix: &str) -> (Vec<String>, Vec<String>) {
        if self.packed {
            let array = format!(".param .align 8 .b8 {prefix}[{PACKED_BYTES}]");
            return (vec![array], vec![prefix.to_owned()]);
        }
        let parameter = |(index, (_, ty)): (usize, &(&str, Type))| {
            (format!(".param .{} {prefix}{index}", ty.register()), format!("{prefix}{index}"))
        };
        PARAMETERS.iter().enumerate().map(parameter).unzip()
    }
}

impl Writer<'_> {
    pub fn call(&mut self, place: &Place) {
        let suits = |callee: &&Callee| {
            let company = match callee.company {
                Company::Block => place.company == Company::Block,
                Company::Team(_) => !place.is_alone(),
                Company::Alone => true,
            };
            company && (place.may_exit || !callee.may_exit) && callee.depth >= place.depth
        };
        let known = self.callees.iter().filter(suits).map(|callee| (1, callee.clone()));
        let callee = match self.random.weighted(known) {
            Some(callee) if !self.random.one_in(4) => callee,
            _ => self.define(place),
        };
        let depth = self.masked("<1 2 3>", callee.company != Company::Alone);
        self.invoke(&callee, place, &depth);
    }

    fn invoke(&mut self, callee: &Callee, place: &Place, depth: &str) {
        let alone = callee.company == Company::Alone;
        let arguments = PARAMETERS.map(|(name, ty)| match name {
            "%w" | "%a" => self.operand(ty, 1, false),
            "%team" => if alone { "0" } else { place.mask() }.to_owned(),
            "%depth" => depth.to_owned(),
            _ => name.to_owned(),
        });
        let (declarations, names) = callee.parameters("argument");
        let (word, wide) = (self.temporary(Type::B32), self.temporary(Type::B64));
        self.line(&format!("{{ {}; .param .align 8 .b8 returned[16];", declarations.join("; ")));
        let addresses = callee.addresses("argument");
        for (((_, ty), address), argument) in PARAMETERS.iter().zip(addresses).zip(arguments) {
            self.line(&format!("st.param.{} {address}, {argument};", ty.register()));
        }
        let hint = if place.company == Company::Block { "<- .uni>" } else { "" };
        emit!(self, "call{hint} (returned), {}, ({});", callee.name, names.join(", "));
        emit!(
            self,
            "ld.param.v2.b32 {{%hash, {word}}}, [returned]; ld.param.b64 {wide}, [returned+8];"
        );
        self.line("}");
        self.keep(Type::B32, &word);
        self.keep(Type::B64, &wide);
    }

    fn define(&mut self, place: &Place) -> Callee {
        let company = match &place.company {
            _ if self.random.one_in(2) => Company::Alone,
            Company::Team(_) => Company::Team("%team".to_owned()),
            other => other.clone(),
        };
        let (end, recursive) = (self.new_label(), self.random.one_in(2));
        let callee = Callee {
            name: format!("function{}#", self.labels),
            company: company.clone(),
            may_exit: place.may_exit,
            packed: self.random.one_in(2),
            depth: place.depth,
        };
        let caller = mem::take::<Function>(&mut self.function);
        self.function.is_recursive = recursive;
        self.receive(&callee);
        let mut inner = Place { company, targets: vec![end.clone()], ..place.inner() };
        inner.depth += u32::from(recursive);
        self.statements(&inner);
        if recursive {
            let deepest = self.compute(Type::Pred, "setp.eq.u32", "%depth, 0");
            emit!(self, "@{deepest} bra {end};");
            let depth = self.compute(Type::B32, "sub.u32", "%depth, 1");
            self.invoke(&callee, &inner, &depth);
            self.statement(&inner);
        }
        self.label(&end);
        self.give_back();

        let body = mem::replace(&mut self.function, caller).body();
        let parameters = callee.parameters("parameter").0.join(", ");
        self.definitions += &format!(
            ".func (.param .align 8 .b8 result[16]) {}({parameters})\n{body}\n",
            callee.name
        );
        self.callees.push(callee.clone());
        callee
    }

    fn receive(&mut self, callee: &Callee) {
        for ((name, ty), address) in PARAMETERS.into_iter().zip(callee.addresses("parameter")) {
            match name {
                "%w" | "%a" | "%u" => self.declare(name, ty, name == "%u", true),
                "%hash" => self.declare(name, ty, false, false),
                _ => self.line(&format!(".reg .{} {name};", ty.register())),
            }
            self.line(&format!("ld.param.{} {name}, {address};", ty.register()));
        }
        self.declare("%b", Type::B32, false, true);
        emit!(self, "add.u32 %b, %depth, %a;");
        if self.plan.cells.contains(&"local") && self.random.one_in(2) {
            self.open_cells(&["local"]);
        }
    }

    fn give_back(&mut self) {
        if !self.function.cells.is_empty() {
            let offset = self.masked("24", false);
            let address = self.compute(Type::B64, "mad.wide.u32", &format!("{offset}, 1, %local"));
            let part = self.compute(Type::B64, "ld.local.b64", &format!("[{address}]"));
            emit!(self, "add.u64 %w, %w, {part};");
        }
        self.absorb(Type::B32, "%b");
        self.absorb(Type::B32, "%u");
        emit!(self, "st.param.v2.b32 [result], {{%hash, %a}}; st.param.b64 [result+8], %w; ret;");
    }
}
