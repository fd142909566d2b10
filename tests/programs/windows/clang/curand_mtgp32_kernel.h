// clang's CUDA mode includes this header of cuRAND's, which the tests do not install or use.
