//! The attributes that each kind of descriptor has.

use cuda_abi::cudnn9::{
    cudnnBackendAttributeName_t as Name, cudnnBackendAttributeType_t as Type,
    cudnnBackendDescriptorType_t as Kind,
};

use super::wrong;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub enum Count {
    One,
    Many,
    /// It can only be read.
    Answer,
}

pub struct Attribute {
    name: Name,
    kind: Type,
    pub count: Count,
    /// Without one, it has no elements until it is set.
    pub default: Option<f64>,
}

/// Each row is a kind of descriptor, the prefix of its attributes, and those with their types.
macro_rules! schema {
    ($($kind:ident, $prefix:ident { $($name:ident: $count:ident $type:ident $(= $default:expr)?),* })*) => { pastey::paste! {
        /// `None` for a kind that we do not have.
        pub fn attributes(kind: Kind) -> Option<&'static [Attribute]> {
            match kind {
                $(Kind::[<CUDNN_BACKEND_ $kind _DESCRIPTOR>] => Some(const { &[$(Attribute {
                    name: Name::[<CUDNN_ATTR_ $prefix _ $name>],
                    kind: Type::[<CUDNN_TYPE_ $type>],
                    count: Count::$count,
                    default: [$(Some($default as f64),)? None][0],
                }),*] }),)*
                _ => None,
            }
        }
    }};
}

schema! {
    TENSOR, TENSOR {
        DATA_TYPE: One DATA_TYPE, DIMENSIONS: Many INT64, STRIDES: Many INT64, UNIQUE_ID: One INT64, BYTE_ALIGNMENT: One INT64,
        IS_VIRTUAL: One BOOLEAN = 0, IS_BY_VALUE: One BOOLEAN = 0, VECTOR_COUNT: One INT64 = 1, VECTORIZED_DIMENSION: One INT64 = -1,
        REORDERING_MODE: One TENSOR_REORDERING_MODE = 0
    }
    CONVOLUTION, CONVOLUTION {
        COMP_TYPE: One DATA_TYPE, CONV_MODE: One CONVOLUTION_MODE, SPATIAL_DIMS: One INT64,
        PRE_PADDINGS: Many INT64, POST_PADDINGS: Many INT64, DILATIONS: Many INT64, FILTER_STRIDES: Many INT64
    }
    POINTWISE, POINTWISE {
        MODE: One POINTWISE_MODE = 0, MATH_PREC: One DATA_TYPE = 0, NAN_PROPAGATION: One NAN_PROPOGATION = 1, AXIS: One INT64 = -1,
        RELU_LOWER_CLIP: One DOUBLE = 0, RELU_UPPER_CLIP: One DOUBLE = f64::MAX, RELU_LOWER_CLIP_SLOPE: One DOUBLE = 0,
        ELU_ALPHA: One DOUBLE = 1, SOFTPLUS_BETA: One DOUBLE = 1, SWISH_BETA: One DOUBLE = 1
    }
    MATMUL, MATMUL { COMP_TYPE: One DATA_TYPE = 0, PADDING_VALUE: One DOUBLE = 0 }
    REDUCTION, REDUCTION { OPERATOR: One REDUCTION_OPERATOR_TYPE, COMP_TYPE: One DATA_TYPE = 0, IS_DETERMINISTIC: One BOOLEAN = 1 }
    OPERATION_CONVOLUTION_FORWARD, OPERATION_CONVOLUTION_FORWARD {
        ALPHA: One DOUBLE = 1, BETA: One DOUBLE = 0, CONV_DESC: One BACKEND_DESCRIPTOR, X: One BACKEND_DESCRIPTOR, W: One BACKEND_DESCRIPTOR, Y: One BACKEND_DESCRIPTOR
    }
    OPERATION_CONVOLUTION_BACKWARD_DATA, OPERATION_CONVOLUTION_BWD_DATA {
        ALPHA: One DOUBLE = 1, BETA: One DOUBLE = 0, CONV_DESC: One BACKEND_DESCRIPTOR, DX: One BACKEND_DESCRIPTOR, W: One BACKEND_DESCRIPTOR, DY: One BACKEND_DESCRIPTOR
    }
    OPERATION_CONVOLUTION_BACKWARD_FILTER, OPERATION_CONVOLUTION_BWD_FILTER {
        ALPHA: One DOUBLE = 1, BETA: One DOUBLE = 0, CONV_DESC: One BACKEND_DESCRIPTOR, X: One BACKEND_DESCRIPTOR, DW: One BACKEND_DESCRIPTOR, DY: One BACKEND_DESCRIPTOR
    }
    OPERATION_POINTWISE, OPERATION_POINTWISE {
        ALPHA1: One DOUBLE = 1, ALPHA2: One DOUBLE = 1, PW_DESCRIPTOR: One BACKEND_DESCRIPTOR, XDESC: One BACKEND_DESCRIPTOR, BDESC: One BACKEND_DESCRIPTOR,
        TDESC: One BACKEND_DESCRIPTOR, YDESC: One BACKEND_DESCRIPTOR, DXDESC: One BACKEND_DESCRIPTOR, DYDESC: One BACKEND_DESCRIPTOR
    }
    OPERATION_MATMUL, OPERATION_MATMUL { DESC: One BACKEND_DESCRIPTOR, ADESC: One BACKEND_DESCRIPTOR, BDESC: One BACKEND_DESCRIPTOR, CDESC: One BACKEND_DESCRIPTOR }
    OPERATION_REDUCTION, OPERATION_REDUCTION { DESC: One BACKEND_DESCRIPTOR, XDESC: One BACKEND_DESCRIPTOR, YDESC: One BACKEND_DESCRIPTOR }
    OPERATIONGRAPH, OPERATIONGRAPH {
        HANDLE: One HANDLE, OPS: Many BACKEND_DESCRIPTOR, IS_DYNAMIC_SHAPE_ENABLED: One BOOLEAN = 0, ENGINE_GLOBAL_COUNT: Answer INT64 = 1
    }
    ENGINEHEUR, ENGINEHEUR { MODE: One HEUR_MODE = 0, OPERATION_GRAPH: One BACKEND_DESCRIPTOR, SM_COUNT_TARGET: One INT32 = 0, RESULTS: Answer BACKEND_DESCRIPTOR }
    ENGINE, ENGINE {
        OPERATION_GRAPH: One BACKEND_DESCRIPTOR, GLOBAL_INDEX: One INT64, SM_COUNT_TARGET: One INT32 = 0,
        KNOB_INFO: Answer BACKEND_DESCRIPTOR, LAYOUT_INFO: Answer BACKEND_DESCRIPTOR, NUMERICAL_NOTE: Answer NUMERICAL_NOTE, BEHAVIOR_NOTE: Answer BEHAVIOR_NOTE
    }
    ENGINECFG, ENGINECFG {
        ENGINE: One BACKEND_DESCRIPTOR, KNOB_CHOICES: Many BACKEND_DESCRIPTOR,
        INTERMEDIATE_INFO: Answer BACKEND_DESCRIPTOR, WORKSPACE_SIZE: Answer INT64, SHARED_MEMORY_USED: Answer INT32 = 0
    }
    EXECUTION_PLAN, EXECUTION_PLAN {
        HANDLE: One HANDLE, ENGINE_CONFIG: One BACKEND_DESCRIPTOR,
        WORKSPACE_SIZE: Answer INT64, COMPUTED_INTERMEDIATE_UIDS: Answer INT64, RUN_ONLY_INTERMEDIATE_UIDS: Answer INT64
    }
    VARIANT_PACK, VARIANT_PACK { UNIQUE_IDS: Many INT64, DATA_POINTERS: Many VOID_PTR, WORKSPACE: One VOID_PTR = 0 }
    // Programs make these to take answers, of which our engine has none.
    KNOB_CHOICE, KNOB_CHOICE { KNOB_TYPE: One KNOB_TYPE, KNOB_VALUE: One INT64 }
    KNOB_INFO, KNOB_INFO {}
    LAYOUT_INFO, LAYOUT_INFO {}
    INTERMEDIATE_INFO, INTERMEDIATE_INFO {}
}

/// A real number may come as a float too.
pub fn find(kind: Kind, name: Name, given: Type) -> Result<&'static Attribute> {
    let listed = attributes(kind).unwrap_or_default();
    let Some(found) = listed.iter().find(|it| it.name == name) else {
        // A kind's attributes have neighbouring numbers, from a multiple of ten.
        let is_of_kind =
            name.name().is_some() && listed.iter().any(|it| it.name.0 / 10 == name.0 / 10);
        return Err(if is_of_kind {
            Error::Unsupported(format!("{name:?}"))
        } else {
            wrong(name, "is not of this descriptor")
        });
    };
    let suits = found.kind == given
        || (found.kind, given) == (Type::CUDNN_TYPE_DOUBLE, Type::CUDNN_TYPE_FLOAT);
    if suits { Ok(found) } else { Err(wrong(name, "has another type")) }
}

pub fn default(kind: Kind, name: Name) -> Option<f64> {
    attributes(kind)?.iter().find(|it| it.name == name)?.default
}

pub fn element_size(kind: Type) -> usize {
    match kind {
        Type::CUDNN_TYPE_BOOLEAN => 1,
        Type::CUDNN_TYPE_HANDLE
        | Type::CUDNN_TYPE_VOID_PTR
        | Type::CUDNN_TYPE_BACKEND_DESCRIPTOR
        | Type::CUDNN_TYPE_INT64
        | Type::CUDNN_TYPE_DOUBLE => 8,
        _ => 4,
    }
}

pub fn encode(kind: Type, value: f64) -> Vec<u8> {
    match kind {
        Type::CUDNN_TYPE_DOUBLE => value.to_le_bytes().into(),
        Type::CUDNN_TYPE_FLOAT => (value as f32).to_le_bytes().into(),
        _ => (value as i64).to_le_bytes()[..element_size(kind)].into(),
    }
}

pub fn decode_integer(bytes: &[u8]) -> i64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | i64::from(byte))
}
