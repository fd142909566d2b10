; Makes each kind of reference that the linker resolves. `counter` and `cursor` are the module's
; variables, which `variables.ll` defines for ld.lld.
target triple = "amdgcn-amd-amdhsa"

@counter = external addrspace(1) global [4 x i32]
@cursor = external addrspace(1) global ptr addrspace(1)
@primes = internal addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]
@steps = internal addrspace(4) constant [2 x ptr] [ptr @look_up, ptr @twice]
@ends = internal addrspace(4) constant [2 x ptr addrspace(1)]
  [ptr addrspace(1) @counter, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @counter, i64 12)]

define internal i32 @look_up(i32 %i) noinline {
  %at = getelementptr i32, ptr addrspace(4) @primes, i32 %i
  %prime = load i32, ptr addrspace(4) %at
  ret i32 %prime
}

define internal i32 @twice(i32 %i) noinline {
  %sum = add i32 %i, %i
  ret i32 %sum
}

define protected amdgpu_kernel void @direct(i32 %i) {
  %prime = call i32 @look_up(i32 %i)
  store i32 %prime, ptr addrspace(1) @counter
  %to = load ptr addrspace(1), ptr addrspace(1) @cursor
  store i32 %prime, ptr addrspace(1) %to
  ret void
}

define protected amdgpu_kernel void @indirect(i32 %i) {
  %step_at = getelementptr ptr, ptr addrspace(4) @steps, i32 %i
  %step = load ptr, ptr addrspace(4) %step_at
  %value = call i32 %step(i32 %i)
  %end_at = getelementptr ptr addrspace(1), ptr addrspace(4) @ends, i32 %i
  %end = load ptr addrspace(1), ptr addrspace(4) %end_at
  store i32 %value, ptr addrspace(1) %end
  store i32 %i, ptr addrspace(1) @counter
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
