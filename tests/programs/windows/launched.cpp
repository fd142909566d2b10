// Does what its arguments say, one after another, to show what a launcher changes.
// With BUNDLED it imports the driver and cuBLAS, as a program that comes with NVIDIA's DLLs does.
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

#ifdef BUNDLED
extern "C" __declspec(dllimport) int cuInit(unsigned);
extern "C" __declspec(dllimport) int cublasCreate_v2(void**);
#endif

static void print(const wchar_t* text) {
    char bytes[4096];
    WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
    printf("[%s]\n", bytes);
}

// Prints whose DLL `module` is, and its file's name.
static void describe(HMODULE module) {
    wchar_t path[1024] = L"\\";
    GetModuleFileNameW(module, path, 1024);
    if (!module) puts("none");
    else printf("%s %ls\n", GetProcAddress(module, "decoy") ? "decoy" : "ours", wcsrchr(path, '\\') + 1);
}

static HMODULE module_of(void* function) {
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)function, &module);
    return module;
}

// Runs this program with `words`, in an environment that has nothing of ours.
static void child(const wchar_t* words, DWORD flags) {
    wchar_t path[1024], line[2048];
    GetModuleFileNameW(NULL, path, 1024);
    swprintf(line, 2048, L"child %ls", words);
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION process;
    if (!CreateProcessW(path, line, NULL, NULL, TRUE, flags, (void*)"A=1\0", NULL, &startup, &process)) exit(90);
    if (flags & CREATE_SUSPENDED && ResumeThread(process.hThread) != 1) exit(91);
    WaitForSingleObject(process.hProcess, INFINITE);
}

static HANDLE interrupted;

static BOOL WINAPI on_event(DWORD event) { return event == CTRL_C_EVENT && SetEvent(interrupted); }

// Runs `line`, and prints all the bits of its exit code.
static void status_of(wchar_t* line, DWORD flags) {
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION process;
    DWORD code;
    if (!CreateProcessW(NULL, line, NULL, NULL, FALSE, flags, NULL, NULL, &startup, &process)) exit(92);
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &code);
    printf("%#lx\n", code);
}

int wmain(int count, wchar_t** words) {
    setvbuf(stdout, NULL, _IONBF, 0);
    for (wchar_t** word = words + 1; word < words + count; word++) {
#define IS(name) (wcscmp(*word, L##name) == 0)
        if (IS("open")) describe(LoadLibraryW(*++word));
        else if (IS("system32")) describe(LoadLibraryExW(*++word, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32));
        else if (IS("plug-in")) {
            auto imported = (void* (*)())(void*)GetProcAddress(LoadLibraryW(*++word), "imported");
            describe(module_of(imported()));
        }
#ifdef BUNDLED
        else if (IS("imports")) describe(module_of((void*)cuInit)), describe(module_of((void*)cublasCreate_v2));
#endif
        else if (IS("child")) child(*++word, 0);
        else if (IS("suspended-child")) child(*++word, CREATE_SUSPENDED);
        else if (IS("status")) status_of(*++word, 0);
        else if (IS("status-on-new-console")) status_of(*++word, CREATE_NO_WINDOW);
        else if (IS("ctrl-c")) {
            interrupted = CreateEventW(NULL, TRUE, FALSE, NULL);
            SetConsoleCtrlHandler(on_event, TRUE);
            GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
            if (WaitForSingleObject(interrupted, 20000) != WAIT_OBJECT_0) return 93;
            Sleep(300);  // A launcher that the event ends has gone by now.
        } else if (IS("relay")) {
            for (int c; (c = getchar()) != EOF;) putchar(c), fputc(c, stderr);
        } else if (IS("exit")) ExitProcess(wcstoul(*++word, NULL, 0));
        else print(*word);
    }
    return 0;
}
