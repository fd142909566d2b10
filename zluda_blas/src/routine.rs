//! The routines that rocBLAS has with the same arguments as cuBLAS, defined from a table.

use cuda_abi::cublas::cublasHandle_t;
use rocblas_sys::rocblas_status as Status;
use zluda_common::backend;
use zluda_gemm::Routine;

use crate::error::{Error, Result};
use crate::handle::Handle;

/// Defines a family of routines for each row:
///
/// ```text
/// gemv _v2 [S D C Z] (trans: Op, m: Size, …) where lda >= m.0;
/// ```
///
/// That is `cublasSgemv_v2` and its `_64` form, on `rocblas_sgemv` or its own, and so on for each
/// prefix. Each argument is checked as its [kind](crate::arguments) says. A leading dimension must
/// also be at least 1, and at least what `where` says. The rest is for rocBLAS to check. A few routines
/// succeed with no checks at all if there is nothing to do: `where … => unless n.0 == 0`.
macro_rules! routines {
    ($($name:ident $($suffix:ident)? [$($prefix:ident)+] $arguments:tt $(where $($leading:ident >= $least:expr),+ $(=> unless $is_empty:expr)?)?;)*) => {$(
        $crate::routine::routines!(@family $name ($($suffix)?) [$($prefix)+] $arguments ($($($leading >= $least),+ $(=> $is_empty)?)?));
    )*};
    (@family $name:ident $suffix:tt [$($prefix:ident)+] $arguments:tt $limits:tt) => {$(
        $crate::routine::routines!(@named $prefix $name $suffix $arguments $limits);
    )+};
    (@named $prefix:ident $name:ident ($($suffix:ident)?) $arguments:tt $limits:tt) => { pastey::paste! {
        $crate::routine::routine!([<cublas $prefix $name $($suffix)?>] = [<rocblas_ $prefix:lower $name:snake>] $arguments $limits);
    }};
}

/// Defines one routine and its `_64` form.
macro_rules! routine {
    ($name:ident = $theirs:ident ($($argument:ident: $kind:ty),*) ($($leading:ident >= $least:expr),* $(=> $is_empty:expr)?)) => { pastey::paste! {
        pub unsafe fn $name(handle: cuda_abi::cublas::cublasHandle_t, $($argument: $kind),*) -> $crate::error::Result {
            $(if $is_empty {
                return $crate::handle::Handle::get(handle).map(drop);
            })?
            let legal = Ok(())$(.and($argument.check(stringify!($argument))))*
                $(.and($crate::error::require($leading.0 >= i64::max($least, 1), stringify!($leading))))*;
            let is_wide = false $(|| $argument.is_wide())*;
            // SAFETY: rocBLAS asks of these arguments what cuBLAS does.
            $crate::routine::run(handle, legal, &|rocblas, handle| unsafe {
                match is_wide {
                    false => rocblas.$theirs(handle, $($argument.pass()),*),
                    true => rocblas.[<$theirs _64>](handle, $($argument.pass()),*),
                }
            })
        }

        pub use $name as [<$name _64>];
    }};
}

pub(crate) use {routine, routines};

pub fn run(handle: cublasHandle_t, legal: Result, routine: Routine) -> Result {
    let handle = Handle::get(handle)?;
    legal?;
    let handle = &mut *handle.lock();
    let work = handle.context.work_on(handle.stream())?;
    let on_device = handle.has_scalars_on_device();
    handle.multiplier.rocblas()?.call(&work, on_device, handle.workspace, routine).map_err(
        |error| match error {
            backend::Error::Rocblas(Status::rocblas_status_invalid_pointer) => {
                Error::Invalid("a pointer")
            }
            backend::Error::Rocblas(
                Status::rocblas_status_invalid_size | Status::rocblas_status_invalid_value,
            ) => Error::Invalid("a size, or an output that is also an input,"),
            backend::Error::Rocblas(Status::rocblas_status_not_implemented) => Error::Unsupported(
                "this combination of types, or this size with this rocBLAS,".into(),
            ),
            other => other.into(),
        },
    )
}
