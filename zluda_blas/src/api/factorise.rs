//! The batched factorisations, solvers and inverses.

use cuda_abi::cublas::{cublasOperation_t as Operation, *};
use zluda_common::backend::check_pointer;
use zluda_common::border::Out;
use zluda_kernels::factorise::{Factorisation, LARGEST_INVERSE, Number, Task};

use crate::arguments::{Address, Argument, Op};
use crate::error::{Error, Result, support};
use crate::handle::Handle;
use crate::types::on_device;

/// A function's arguments, unchecked. `b` is absent only for [`Task::Lu`].
struct Call {
    task: Task,
    /// Rows, columns, right sides and the batch's size.
    sizes: [c_int; 4],
    a: (Address, c_int),
    b: Option<(Address, c_int)>,
    pivots: Address,
    infos: Address,
}

const NONE: Address = Address(std::ptr::null_mut());

impl Call {
    /// Each of the `checks` is whether an argument is legal, and its name. `info` takes the position
    /// of the first that is not, negated; a check with no name only keeps a position.
    fn run(
        self,
        handle: cublasHandle_t,
        number: Number,
        info: Option<Out<c_int>>,
        checks: &[(bool, &'static str)],
    ) -> Result {
        let handle = Handle::get(handle)?;
        let wrong = checks.iter().position(|it| !it.0);
        if let Some(info) = info {
            info.set(wrong.map_or(0, |it| -1 - it as c_int)).or(Err(Error::Invalid("info")))?;
        }
        wrong.map_or(Ok(()), |it| Err(Error::Invalid(checks[it].1)))?;
        let [rows, columns, right_sides, count] = self.sizes.map(|it| it as u32);
        if rows == 0 || columns == 0 || count == 0 {
            return Ok(());
        }
        let (pivots, infos) = (self.pivots.0.addr(), self.infos.0.addr());
        check_pointer("the array of pivots", pivots)?;
        check_pointer("the array of infos", infos)?;
        let (a, lda) = (on_device("Aarray", self.a.0.0)?, self.a.1 as u32);
        let (b, ldb) = self.b.map_or(Ok((0, 0)), |(list, leading)| {
            on_device("the second list", list.0).map(|it| (it, leading as u32))
        })?;
        let batch = Factorisation {
            a,
            b,
            pivots,
            infos,
            lda,
            ldb,
            rows,
            columns,
            right_sides,
            count,
            task: self.task,
        };
        let handle = &mut *handle.lock();
        let work = handle.context.work_on(handle.stream())?;
        Ok(handle.multiplier.kernels.factorise(&work, number, &batch)?)
    }
}

const ANY: (bool, &str) = (true, "");

macro_rules! factorisations {
    ($($number:ident)*) => { pastey::paste! {$(
        pub fn [<cublas $number getrfBatched>](handle: cublasHandle_t, n: c_int, a: Address, lda: c_int, pivots: Address, infos: Address, count: c_int) -> Result {
            let checks = [(n >= 0, "n"), (lda >= n.max(1), "lda"), (count >= 0, "batchSize")];
            Call { task: Task::Lu, sizes: [n, n, 0, count], a: (a, lda), b: None, pivots, infos }.run(handle, Number::$number, None, &checks)
        }

        pub fn [<cublas $number getrsBatched>](
            handle: cublasHandle_t, trans: Op, n: c_int, nrhs: c_int, a: Address, lda: c_int, pivots: Address, b: Address, ldb: c_int, info: Out<c_int>, count: c_int,
        ) -> Result {
            let task = match trans.0 {
                Operation::CUBLAS_OP_N => Task::Solve,
                Operation::CUBLAS_OP_T => Task::SolveTransposed,
                _ => Task::SolveAdjoint,
            };
            let checks = [(trans.is_legal(), "trans"), (n >= 0, "n"), (nrhs >= 0, "nrhs"), ANY, (lda >= n.max(1), "lda"), ANY, ANY, (ldb >= n.max(1), "ldb"), ANY, (count >= 0, "batchSize")];
            Call { task, sizes: [n, n, nrhs, count], a: (a, lda), b: Some((b, ldb)), pivots, infos: NONE }.run(handle, Number::$number, Some(info), &checks)
        }

        pub fn [<cublas $number getriBatched>](
            handle: cublasHandle_t, n: c_int, a: Address, lda: c_int, pivots: Address, c: Address, ldc: c_int, infos: Address, count: c_int,
        ) -> Result {
            let checks = [(n >= 0, "n"), (lda >= n.max(1), "lda"), (ldc >= n.max(1), "ldc"), (count >= 0, "batchSize")];
            Call { task: Task::InvertFactors, sizes: [n, n, n, count], a: (a, lda), b: Some((c, ldc)), pivots, infos }.run(handle, Number::$number, None, &checks)
        }

        pub fn [<cublas $number matinvBatched>](handle: cublasHandle_t, n: c_int, a: Address, lda: c_int, inverse: Address, lda_inv: c_int, infos: Address, count: c_int) -> Result {
            let checks = [(n as u32 <= LARGEST_INVERSE, "n"), (lda >= n.max(1), "lda"), (lda_inv >= n.max(1), "lda_inv"), (count >= 0, "batchSize")];
            Call { task: Task::Invert, sizes: [n, n, 0, count], a: (a, lda), b: Some((inverse, lda_inv)), pivots: NONE, infos }.run(handle, Number::$number, None, &checks)
        }

        pub fn [<cublas $number geqrfBatched>](handle: cublasHandle_t, m: c_int, n: c_int, a: Address, lda: c_int, tau: Address, info: Out<c_int>, count: c_int) -> Result {
            let checks = [(m >= 0, "m"), (n >= 0, "n"), ANY, (lda >= m.max(1), "lda"), ANY, ANY, (count >= 0, "batchSize")];
            Call { task: Task::Qr, sizes: [m, n, 0, count], a: (a, lda), b: Some((tau, 0)), pivots: NONE, infos: NONE }.run(handle, Number::$number, Some(info), &checks)
        }

        pub fn [<cublas $number gelsBatched>](
            handle: cublasHandle_t, trans: Op, m: c_int, n: c_int, nrhs: c_int, a: Address, lda: c_int, c: Address, ldc: c_int, info: Out<c_int>, infos: Address, count: c_int,
        ) -> Result {
            refuse_underdetermined(handle, trans != Op::NONE || (0..n).contains(&m), info)?;
            let checks = [(m >= 0, "m"), (n >= 0, "n"), (nrhs >= 0, "nrhs"), ANY, (lda >= m.max(1), "lda"), ANY, (ldc >= m.max(1), "ldc"), (count >= 0, "batchSize")];
            Call { task: Task::LeastSquares, sizes: [m, n, nrhs, count], a: (a, lda), b: Some((c, ldc)), pivots: NONE, infos }.run(handle, Number::$number, Some(info), &checks)
        }
    )*}};
}

factorisations!(S D C Z);

fn refuse_underdetermined(handle: cublasHandle_t, is_so: bool, info: Out<c_int>) -> Result {
    Handle::get(handle)?;
    info.set_if_wanted(0);
    support(!is_so, "a transposed or underdetermined system")
}
