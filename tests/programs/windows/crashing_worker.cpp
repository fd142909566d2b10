// Takes the place of zluda_worker.dll, and crashes as LLVM might.
#include <windows.h>

extern "C" __declspec(dllexport) void WINAPI zluda_worker_main(HWND, HINSTANCE, LPSTR, int) {
    const char words[] = "LLVM ERROR: out of luck\n";
    DWORD written;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), words, sizeof words - 1, &written, nullptr);
    *(volatile int *)nullptr = 0;
}
