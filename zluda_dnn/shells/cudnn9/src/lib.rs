//! `libcudnn.so.9`.

zluda_dnn::shell!(cudnn9_functions, v9);
