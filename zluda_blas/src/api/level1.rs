//! Operations on vectors. A length below 1 leaves nothing to do, and is no error.

use crate::arguments::*;
use crate::routine::{routine, routines};

routines! {
    nrm2 _v2 [S D Sc Dz] (n: Int, x: Address, incx: Int, result: Address);
    asum _v2 [S D Sc Dz] (n: Int, x: Address, incx: Int, result: Address);
    amax _v2 [Is Id Ic Iz] (n: Int, x: Address, incx: Int, result: Index);
    amin _v2 [Is Id Ic Iz] (n: Int, x: Address, incx: Int, result: Index);
    dot _v2 [S D] (n: Int, x: Address, incx: Int, y: Address, incy: Int, result: Address);
    dotu _v2 [C Z] (n: Int, x: Address, incx: Int, y: Address, incy: Int, result: Address);
    dotc _v2 [C Z] (n: Int, x: Address, incx: Int, y: Address, incy: Int, result: Address);
    scal _v2 [S D C Z Cs Zd] (n: Int, alpha: Address, x: Address, incx: Int);
    axpy _v2 [S D C Z] (n: Int, alpha: Address, x: Address, incx: Int, y: Address, incy: Int);
    copy _v2 [S D C Z] (n: Int, x: Address, incx: Int, y: Address, incy: Int);
    swap _v2 [S D C Z] (n: Int, x: Address, incx: Int, y: Address, incy: Int);
    rot _v2 [S D C Z Cs Zd] (n: Int, x: Address, incx: Int, y: Address, incy: Int, c: Address, s: Address);
    rotm _v2 [S D] (n: Int, x: Address, incx: Int, y: Address, incy: Int, param: Address);
    rotg _v2 [S D C Z] (a: Address, b: Address, c: Address, s: Address);
    rotmg _v2 [S D] (d1: Address, d2: Address, x1: Address, y1: Address, param: Address);
}

// These take their types as arguments.
routine!(cublasNrm2Ex = rocblas_nrm2_ex (n: Int, x: Address, xType: Type, incx: Int, result: Address, resultType: Type, executionType: Type) ());
routine!(cublasDotEx = rocblas_dot_ex
    (n: Int, x: Address, xType: Type, incx: Int, y: Address, yType: Type, incy: Int, result: Address, resultType: Type, executionType: Type) ());
routine!(cublasDotcEx = rocblas_dotc_ex
    (n: Int, x: Address, xType: Type, incx: Int, y: Address, yType: Type, incy: Int, result: Address, resultType: Type, executionType: Type) ());
routine!(cublasScalEx = rocblas_scal_ex (n: Int, alpha: Address, alphaType: Type, x: Address, xType: Type, incx: Int, executionType: Type) ());
routine!(cublasAxpyEx = rocblas_axpy_ex
    (n: Int, alpha: Address, alphaType: Type, x: Address, xType: Type, incx: Int, y: Address, yType: Type, incy: Int, executionType: Type) ());
routine!(cublasRotEx = rocblas_rot_ex
    (n: Int, x: Address, xType: Type, incx: Int, y: Address, yType: Type, incy: Int, c: Address, s: Address, csType: Type, executionType: Type) ());
