//! The simple layers, each with its descriptor. Our own kernels run them.

mod activation;
mod arithmetic;
mod batch_norm;
mod dropout;
mod normalisation;
mod pooling;
mod reduction;
mod response_norm;
mod softmax;
mod spatial;
mod transform;

pub use self::{
    activation::*, arithmetic::*, batch_norm::*, dropout::*, normalisation::*, pooling::*,
    reduction::*, response_norm::*, softmax::*, spatial::*, transform::*,
};

type Tensor = cuda_abi::cudnn9::cudnnTensorDescriptor_t;

/// Defines the `static` of the live descriptors of a kind, and the functions that make and end one.
macro_rules! descriptors {
    ($live:ident: $held:ty = $name:ident, $what:literal) => { pastey::paste! {
        pub(crate) static $live: crate::descriptors::Descriptors<$held> =
            crate::descriptors::Descriptors::new(concat!($what, " is not a live descriptor"));

        pub fn [<cudnnCreate $name Descriptor>](made: Out<[<cudnn $name Descriptor_t>]>) -> Result {
            $live.create(made)
        }

        pub fn [<cudnnDestroy $name Descriptor>](descriptor: [<cudnn $name Descriptor_t>]) -> Result {
            $live.destroy(descriptor)
        }
    }};
}
use descriptors;

fn ignores_nan(choice: cuda_abi::cudnn9::cudnnNanPropagation_t) -> bool {
    choice == cuda_abi::cudnn9::cudnnNanPropagation_t::CUDNN_NOT_PROPAGATE_NAN
}
