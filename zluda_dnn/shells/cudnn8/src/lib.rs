//! `libcudnn.so.8`.

zluda_dnn::shell!(cudnn8_functions, v8);
