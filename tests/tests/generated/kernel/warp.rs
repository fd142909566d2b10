//! Operations across a warp. Their masks come from ballots, never from `activemask`, whose value
//! PTX leaves to the scheduler.

use super::statement::{Company, Place};
use super::values::Type;
use super::writer::{Writer, emit};

impl Writer<'_> {
    pub fn ballot(&mut self, predicate: &str, mask: &str) -> String {
        self.compute(Type::B32, "vote.sync.ballot.b32", &format!("{predicate}, {mask}"))
    }

    /// Whether the lane with the number `lane` is in the company and has not exited; and all that are.
    fn is_present(&mut self, place: &Place, lane: &str) -> (String, String) {
        let yes = self.copy(Type::Pred, "1");
        let present = self.ballot(&yes, place.mask());
        let turned = self.compute(Type::B32, "shf.r.wrap.b32", &format!("{present}, 0, {lane}"));
        let bit = self.compute(Type::B32, "and.b32", &format!("{turned}, 1"));
        (self.compute(Type::Pred, "setp.ne.u32", &format!("{bit}, 0")), present)
    }

    /// The number of a lane that is present.
    fn present_lane(&mut self, place: &Place) -> String {
        let wish = self.masked("31", false);
        let (is_present, present) = self.is_present(place, &wish);
        let last = self.compute(Type::B32, "bfind.u32", &present);
        self.compute(Type::B32, "selp.b32", &format!("{wish}, {last}, {is_present}"))
    }

    pub fn shuffle(&mut self, place: &Place) {
        let (value, mask) = (self.value(Type::B32, 1, false), place.mask());
        let mode = self.random.pick(&["up", "down", "bfly", "idx"]);
        let width = self.random.pick(&[32, 32, 32, 16, 8, 2]);
        let control = (32 - width) << 8 | if mode == "up" { 0 } else { 31 };
        let uniform = self.random.one_in(2);
        let argument = match self.random.below(3) {
            0 => self.masked(&(width - 1).to_string(), uniform),
            1 => (width >> self.random.between(1, 5)).to_string(),
            _ => self.random.below(width).to_string(),
        };
        let (mut result, in_range) = (self.temporary(Type::B32), self.temporary(Type::Pred));
        emit!(
            self,
            "shfl.sync.{mode}.b32 {result}|{in_range}, {value}, {argument}, {control:#x}, {mask};"
        );
        let plan = self.plan;
        if place.company != Company::Block || plan.exits || !plan.threads().is_multiple_of(32) {
            // What comes from an absent lane is undefined.
            let lane = self.copy(Type::B32, "%laneid");
            let opcode = match mode {
                "up" => "sub.u32",
                "down" => "add.u32",
                _ => "xor.b32",
            };
            if mode == "idx" {
                emit!(self, "and.b32 {lane}, {lane}, {};", 32 - width);
            }
            emit!(self, "{opcode} {lane}, {lane}, {argument};");
            let (is_present, _) = self.is_present(place, &lane);
            result = self.compute(Type::B32, "selp.b32", &format!("{result}, 0, {is_present}"));
        } else if self.random.one_in(3) {
            self.keep(Type::Pred, &in_range);
        }
        self.keep(Type::B32, &result);
    }

    /// The opcode, the result's type and the operand's type of a vote, match or reduction.
    fn pick_collective(&mut self) -> (String, Type, Type) {
        let (opcode, result, operand) = self.random.pick(&[
            ("vote.sync.<all any uni>.pred", Type::Pred, Type::Pred),
            ("vote.sync.ballot.b32", Type::B32, Type::Pred),
            ("match.<any any all>.sync.b32", Type::B32, Type::B32),
            ("match.<any any all>.sync.b64", Type::B32, Type::B64),
            ("redux.sync.<add.u32 add.s32 xor.b32 xor.b32>", Type::B32, Type::B32),
            ("redux.sync.<min.u32 min.s32 max.u32 max.s32 and.b32 or.b32>", Type::B32, Type::B32),
        ]);
        (self.choose(opcode), result, operand)
    }

    /// An operand that does not give the same result in every warp.
    fn collective_operand(&mut self, opcode: &str, ty: Type) -> String {
        if opcode.starts_with("vote.sync.a") || opcode.starts_with("vote.sync.uni") {
            let rare = self.chance(24, false);
            return if opcode.contains("all") { format!("!{rare}") } else { rare };
        }
        if ty == Type::Pred {
            return self.condition(false);
        }
        let uniform = self.random.one_in(if opcode.starts_with("match.all") { 2 } else { 8 });
        let value = self.value(ty, 1, uniform);
        if !opcode.starts_with("match") {
            return value;
        }
        let kept = if ty == Type::B32 { "<1 6 0x80000001>" } else { "<3 0x100000001>" };
        self.compute(ty, &format!("and.b{}", ty.bits()), &format!("{value}, {kept}"))
    }

    pub fn collective(&mut self, place: &Place) {
        let (opcode, ty, operand) = self.pick_collective();
        let operand = self.collective_operand(&opcode, operand);
        let result = self.compute(ty, &opcode, &format!("{operand}, {}", place.mask()));
        self.keep(ty, &result);
    }

    /// Divides the company into teams that go on side by side, each with a mask of its own.
    pub fn partition(&mut self, place: &Place) {
        let team = if place.company == Company::Block && self.random.one_in(2) {
            let (lane, width) = (self.copy(Type::B32, "%laneid"), self.random.pick(&[2, 4, 8, 16]));
            emit!(self, "and.b32 {lane}, {lane}, {};", 32 - width);
            self.compute(Type::B32, "shl.b32", &format!("{}, {lane}", (1 << width) - 1))
        } else {
            let key = self.masked("<1 3 0x14>", false);
            self.compute(Type::B32, "match.any.sync.b32", &format!("{key}, {}", place.mask()))
        };
        let inner = place.apart(Company::Team(team));
        self.collective(&inner);
        self.statements(&inner);
    }

    pub fn warp_exchange(&mut self, place: &Place) {
        let lane = self.present_lane(place);
        let first = self.compute(Type::B32, "and.b32", "%thread, -32");
        let partner = self.compute(Type::B32, "add.u32", &format!("{first}, {lane}"));
        self.exchange(&partner, |writer| emit!(writer, "bar.warp.sync {};", place.mask()));
    }

    /// The members of a mask come to one operation by two instructions.
    pub fn split_warp(&mut self, place: &Place) {
        let (mut opcode, mut ty, mut operand) = self.pick_collective();
        let mut rest = place.mask().to_owned();
        if self.random.one_in(3) {
            (opcode, ty, operand) = ("shfl.sync.idx.b32".to_owned(), Type::B32, Type::B32);
            rest = format!("{}, 31, {rest}", self.present_lane(place));
        }
        let inner = Place { may_exit: false, ..place.apart(Company::Alone) };
        self.on_both_sides(&inner, |writer| {
            let operand = writer.collective_operand(&opcode, operand);
            let result = writer.compute(ty, &opcode, &format!("{operand}, {rest}"));
            writer.keep(ty, &result);
        });
    }

    /// Writes `meeting` on both sides of a divergent branch, among other statements.
    pub fn on_both_sides(&mut self, inner: &Place, mut meeting: impl FnMut(&mut Self)) {
        let condition = self.condition(false);
        self.either(&condition, |writer, _| {
            if writer.random.one_in(2) {
                writer.statement(inner);
            }
            meeting(writer);
            if writer.random.one_in(2) {
                writer.statement(inner);
            }
        });
    }
}
