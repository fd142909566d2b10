// Stands for somebody else's DLL of any name. With PLUG_IN it is one that imports cuDNN.
__declspec(dllexport) int decoy(void) { return -1; }

#ifdef PLUG_IN
__declspec(dllimport) int cudnnCreate(void**);
__declspec(dllexport) void* imported(void) { return cudnnCreate; }
#else
__declspec(dllexport) int cuInit(void) { return -1; }
__declspec(dllexport) int cublasCreate_v2(void) { return -1; }
__declspec(dllexport) int cudnnCreate(void) { return -1; }
#endif
