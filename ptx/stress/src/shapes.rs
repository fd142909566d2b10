//! Modules of any size: one as compilers write them, and those that make a careless parser slow.

use std::fmt::Write;

const HEADER: &str = ".version 8.1\n.target sm_86\n.address_size 64\n";
const REGISTERS: &str = "\t.reg .pred \t%p<9>;\n\t.reg .f32 \t%f<900>;\n\t.reg .b32 \t%r<900>;\n\t.reg .b64 \t%rd<900>;\n";

/// A way to make modules.
pub struct Shape {
    /// What its modules consist of.
    pub name: &'static str,
    start: &'static str,
    /// The part that is repeated, given its number.
    part: fn(usize) -> String,
    end: &'static str,
}

/// The first is ordinary. In `start`, `REGISTERS` stands for some declarations.
pub const SHAPES: &[Shape] = &[
    Shape { name: "ordinary kernels", start: "", part: kernel, end: "" },
    Shape { name: "one function", start: ".entry k() {\nREGISTERS", part: block, end: "}\n" },
    Shape { name: "one line", start: "", part: |n| kernel(n).replace('\n', " "), end: "" },
    Shape {
        name: "one initialiser",
        start: ".global .align 4 .b8 table[] = {0",
        part: |n| format!(", {}, 0", n % 256),
        end: "};\n",
    },
    Shape {
        name: "variables",
        start: "",
        part: |n| format!(".global .align 8 .u64 _ZN5space8variableILi{n}EE = {n};\n"),
        end: "",
    },
    Shape {
        name: "tiny kernels",
        start: "",
        part: |n| format!(".visible .entry _Z6kernelILi{n}EEvv()\n{{\n\tret;\n}}\n"),
        end: "",
    },
    Shape {
        name: "labels",
        start: ".entry k() {\nREGISTERS",
        part: |n| format!("$L__BB0_{n}:\n\t@%p1 bra \t$L__BB0_{};\n", n / 2),
        end: "}\n",
    },
    Shape {
        name: "scopes",
        start: ".entry k() {\nREGISTERS",
        part: |n| {
            format!(
                "\t{{ // callseq {n}, 0\n\t.reg .b32 temp_param_reg;\n\tmov.b32 \ttemp_param_reg, %r1;\n\t}}\n"
            )
        },
        end: "}\n",
    },
    Shape {
        name: "errors on one line",
        start: ".file 1 \"kernels.cu\"\n",
        part: |n| kernel(n).replace("ret;", ".loc 1 2 3 frobnicate;").replace('\n', " "),
        end: "",
    },
    Shape {
        name: "debug data",
        start: ".section .debug_info {\n",
        part: |n| format!(".b8 {}\n.b64 $L__tmp{n}\n", n % 128),
        end: "}\n",
    },
];

impl Shape {
    /// A module of a little over `bytes`.
    pub fn module(&self, bytes: usize) -> String {
        let mut text = format!("{HEADER}{}", self.start.replace("REGISTERS", REGISTERS));
        let mut parts = (0..).map(self.part);
        while text.len() < bytes {
            text.extend(parts.next());
        }
        text + self.end
    }
}

fn kernel(number: usize) -> String {
    let name = format!("_Z5scaleILi{number}EEvPfi");
    let mut text =
        format!(".visible .entry {name}(\n\t.param .u64 {name}_param_0\n)\n{{\n{REGISTERS}");
    let _ = writeln!(text, "\tld.param.u64 \t%rd100, [{name}_param_0];");
    text.extend((0..8).map(block));
    text + "\tret;\n}\n"
}

/// Instructions in about the mix, and with the spacing, that nvcc gives them.
fn block(number: usize) -> String {
    let [a, b, c] = [0, 1, 2].map(|offset| 100 + (3 * number + offset) % 800);
    format!(
        "$L__BB0_{number}:
\tmov.u32 \t%r{a}, %tid.x;
\tmad.lo.s32 \t%r{b}, %r{a}, 12, %r{c};
\tmul.wide.s32 \t%rd{a}, %r{b}, 4;
\tadd.s64 \t%rd{b}, %rd100, %rd{a};
\tld.global.nc.v2.f32 \t{{%f{a}, %f{b}}}, [%rd{b}+16];
\tfma.rn.f32 \t%f{c}, %f{a}, %f{b}, 0f3F800000;
\tst.global.f32 \t[%rd{b}], %f{c};
\tand.b32  \t%r{c}, %r{b}, 255;
\tsetp.lt.s32 \t%p1, %r{c}, %r{a};
\t@%p1 bra \t$L__BB0_{number};

"
    )
}
