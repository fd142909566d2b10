//! Functions that inkwell refers to and we never call. Windows's linker wants them all the same, and
//! they would need every back end of LLVM 22, which its DLL need not have.

macro_rules! traps {
    ($($name:ident),*) => {
        std::arch::global_asm!($(concat!(".globl ", stringify!($name), "\n", stringify!($name), ":"),)* "ud2");
    };
}

traps!(
    LLVM_InitializeAllTargets,
    LLVM_InitializeAllTargetInfos,
    LLVM_InitializeAllTargetMCs,
    LLVM_InitializeAllAsmParsers,
    LLVM_InitializeAllAsmPrinters,
    LLVM_InitializeAllDisassemblers,
    LLVM_InitializeNativeTarget,
    LLVM_InitializeNativeAsmParser,
    LLVM_InitializeNativeAsmPrinter,
    LLVM_InitializeNativeDisassembler,
    LLVMParseIRInContext2
);
