// Stands for somebody else's DLL of any name. With PLUG_IN it is one that imports cuDNN.
#define EXPORT extern "C" __declspec(dllexport)

EXPORT int decoy() { return -1; }

#ifdef PLUG_IN
extern "C" __declspec(dllimport) int cudnnCreate(void**);
EXPORT void* imported() { return (void*)cudnnCreate; }
#else
EXPORT int cuInit() { return -1; }
EXPORT int cublasCreate_v2() { return -1; }
EXPORT int cudnnCreate() { return -1; }
#endif
