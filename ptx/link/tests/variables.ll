; The module's variables, as `variables()` in against_lld.rs describes them to our linker.
target triple = "amdgcn-amd-amdhsa"

@counter = protected addrspace(1) global [4 x i32] [i32 7, i32 0, i32 0, i32 0], align 16
@cursor = protected addrspace(1) global ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @arena, i64 40), align 8
@arena = protected addrspace(1) global [100000 x i8] zeroinitializer, align 8192

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
