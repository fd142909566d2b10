// Stands for somebody else's library of any name: the tests only ask which file it is.
extern "C" int cuDriverGetVersion(int*) { return -1; }
