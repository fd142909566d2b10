// A kernel whose instructions can be counted by eye, for programs that load it through HSA.
// Every work-item stores the second word of `external` to its own place in the first argument.
// Each wave of 64 executes 7 scalar and 3 vector instructions, and loads 28 bytes.
.text
.globl counted
.protected counted
.p2align 8
.type counted,@function
counted:
    s_load_b128 s[0:3], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_load_b64 s[2:3], s[2:3], 0
    s_waitcnt lgkmcnt(0)
    s_load_b32 s2, s[2:3], 0
    s_waitcnt lgkmcnt(0)
    v_lshlrev_b32 v0, 2, v0
    v_mov_b32 v1, s2
    global_store_b32 v0, v1, s[0:1]
    s_endpgm

// The second argument is the address of this pointer, which the loader must fill in.
.data
.globl pointer
.protected pointer
.p2align 3
.type pointer,@object
.size pointer, 8
pointer:
    .quad external + 4

.rodata
.p2align 6
.amdhsa_kernel counted
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 16
    .amdhsa_wavefront_size32 0
    .amdhsa_next_free_vgpr 2
    .amdhsa_next_free_sgpr 4
.end_amdhsa_kernel
