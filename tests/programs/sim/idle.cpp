// Preloaded, it makes each of HIP's ways to launch a kernel report success and do nothing.
#define IDLE(name, symbol) int name() __asm__(symbol); int name() { return 0; }

IDLE(launch, "hipLaunchKernel")
IDLE(of_module, "hipModuleLaunchKernel")
IDLE(extended, "hipExtModuleLaunchKernel")
IDLE(extended_for_cxx, "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j")
