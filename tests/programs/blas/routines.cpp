// Calls each regular function of cuBLAS in many ways, right and wrong, and prints the statuses and a
// digest of all memory afterwards. It runs on NVIDIA's library and on ours.
//
// The numbers are small integers, so most results are exact in any order. The rest count to four digits.
// Arguments: the parts of the table to run. With VERBOSE set, it prints every value.
#include <cublas_v2.h>
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "../libraries/support.h"

// A family's functions are cublas + prefix + name, and that with _64. A name with a capital first takes
// no prefix, which then only gives the type. A parameter's name says what it is given; see `Call::argument`.
struct Family {
  const char *part, *prefixes, *name, *parameters;
};

#define XY "x incx y incy"
#define PRODUCT "transa transb m n k alpha "
const char ALL[] = "S D C Z", REAL[] = "S D", COMPLEX[] = "C Z", MIXED[] = "H B S D C Z";

const Family FAMILIES[] = {
    {"1", "S D Sc Dz", "nrm2_v2", "n x incx real_result"},
    {"1", "S D Sc Dz", "asum_v2", "n x incx real_result"},
    {"1", "Is Id Ic Iz", "amax_v2", "n x incx index"},
    {"1", "Is Id Ic Iz", "amin_v2", "n x incx index"},
    {"1", REAL, "dot_v2", "n " XY " result"},
    {"1", COMPLEX, "dotu_v2", "n " XY " result"},
    {"1", COMPLEX, "dotc_v2", "n " XY " result"},
    {"1", ALL, "scal_v2", "n alpha x incx"},
    {"1", "Cs Zd", "scal_v2", "n real_alpha x incx"},
    {"1", ALL, "axpy_v2", "n alpha " XY},
    {"1", ALL, "copy_v2", "n " XY},
    {"1", ALL, "swap_v2", "n " XY},
    {"1", ALL, "rot_v2", "n " XY " real_c s"},
    {"1", "Cs Zd", "rot_v2", "n " XY " real_c real_s"},
    {"1", REAL, "rotm_v2", "n " XY " param"},
    {"1", ALL, "rotg_v2", "a b real_c s"},
    {"1", REAL, "rotmg_v2", "d1 d2 a b param"},
    {"1", MIXED, "Nrm2Ex", "n x type incx real_result real_type real_sum"},
    {"1", MIXED, "DotEx", "n x type incx y type incy result type sum"},
    {"1", MIXED, "DotcEx", "n x type incx y type incy result type sum"},
    {"1", MIXED, "ScalEx", "n wide_alpha sum x type incx sum"},
    {"1", MIXED, "AxpyEx", "n wide_alpha sum x type incx y type incy sum"},
    {"1", MIXED, "RotEx", "n x type incx y type incy real_c real_s real_type sum"},
    {"1", ALL, "CopyEx", "n x type incx y type incy"},
    {"1", ALL, "SwapEx", "n x type incx y type incy"},
    {"1", ALL, "IamaxEx", "n x type incx index"},
    {"1", ALL, "IaminEx", "n x type incx index"},
    {"1", ALL, "AsumEx", "n x type incx real_result real_type sum"},
    {"1", REAL, "RotmEx", "n x type incx y type incy param type sum"},
    {"1", REAL, "RotgEx", "a b type real_c s type sum"},
    {"1", REAL, "RotmgEx", "d1 type d2 type a type b type param type sum"},

    {"2", ALL, "gemv_v2", "trans m n alpha A lda x incx beta y incy"},
    {"2", ALL, "gbmv_v2", "trans m n kl ku alpha A lda x incx beta y incy"},
    {"2", "S D C Z HSH HSS TST TSS", "gemvBatched", "trans m n wide_alpha As lda xs incx wide_beta ys incy batch"},
    {"2", "S D C Z HSH HSS TST TSS", "gemvStridedBatched", "trans m n wide_alpha A lda stride x incx stride wide_beta y incy stride batch"},
    {"2", ALL, "trmv_v2", "uplo trans diag n A lda x incx"},
    {"2", ALL, "trsv_v2", "uplo trans diag n A lda x incx"},
    {"2", ALL, "tbmv_v2", "uplo trans diag n k A lda x incx"},
    {"2", ALL, "tbsv_v2", "uplo trans diag n k A lda x incx"},
    {"2", ALL, "tpmv_v2", "uplo trans diag n A x incx"},
    {"2", ALL, "tpsv_v2", "uplo trans diag n A x incx"},
    {"2", ALL, "symv_v2", "uplo n alpha A lda x incx beta y incy"},
    {"2", COMPLEX, "hemv_v2", "uplo n alpha A lda x incx beta y incy"},
    {"2", REAL, "sbmv_v2", "uplo n k alpha A lda x incx beta y incy"},
    {"2", COMPLEX, "hbmv_v2", "uplo n k alpha A lda x incx beta y incy"},
    {"2", REAL, "spmv_v2", "uplo n alpha A x incx beta y incy"},
    {"2", COMPLEX, "hpmv_v2", "uplo n alpha A x incx beta y incy"},
    {"2", REAL, "ger_v2", "m n alpha " XY " A lda"},
    {"2", COMPLEX, "geru_v2", "m n alpha " XY " A lda"},
    {"2", COMPLEX, "gerc_v2", "m n alpha " XY " A lda"},
    {"2", ALL, "syr_v2", "uplo n alpha x incx A lda"},
    {"2", COMPLEX, "her_v2", "uplo n real_alpha x incx A lda"},
    {"2", REAL, "spr_v2", "uplo n alpha x incx A"},
    {"2", COMPLEX, "hpr_v2", "uplo n real_alpha x incx A"},
    {"2", ALL, "syr2_v2", "uplo n alpha " XY " A lda"},
    {"2", COMPLEX, "her2_v2", "uplo n alpha " XY " A lda"},
    {"2", REAL, "spr2_v2", "uplo n alpha " XY " A"},
    {"2", COMPLEX, "hpr2_v2", "uplo n alpha " XY " A"},

    {"products", ALL, "gemm_v2", PRODUCT "A lda B ldb beta C ldc"},
    {"products", "H", "gemm", PRODUCT "A lda B ldb beta C ldc"},
    {"products", COMPLEX, "gemm3m", PRODUCT "A lda B ldb beta C ldc"},
    {"products", "H S D C Z", "gemmBatched", PRODUCT "As lda Bs ldb beta Cs ldc batch"},
    {"products", "C", "gemm3mBatched", PRODUCT "As lda Bs ldb beta Cs ldc batch"},
    {"products", "H S D C Z", "gemmStridedBatched", PRODUCT "A lda stride B ldb stride beta C ldc stride batch"},
    {"products", "C", "gemm3mStridedBatched", PRODUCT "A lda stride B ldb stride beta C ldc stride batch"},
    {"products", "S C", "gemmEx", PRODUCT "A type lda B type ldb beta C type ldc"},
    {"products", "C", "gemm3mEx", PRODUCT "A type lda B type ldb beta C type ldc"},
    {"products", MIXED, "GemmEx", "transa transb m n k wide_alpha A type lda B type ldb wide_beta C type ldc compute algo"},
    {"products", MIXED, "GemmBatchedEx", "transa transb m n k wide_alpha As type lda Bs type ldb wide_beta Cs type ldc batch compute algo"},
    {"products", MIXED, "GemmStridedBatchedEx",
     "transa transb m n k wide_alpha A type lda stride B type ldb stride wide_beta C type ldc stride batch compute algo"},

    {"3", ALL, "symm_v2", "side uplo m n alpha A lda B ldb beta C ldc"},
    {"3", COMPLEX, "hemm_v2", "side uplo m n alpha A lda B ldb beta C ldc"},
    {"3", ALL, "syrk_v2", "uplo trans n k alpha A lda beta C ldc"},
    {"3", COMPLEX, "herk_v2", "uplo trans n k real_alpha A lda real_beta C ldc"},
    {"3", ALL, "syr2k_v2", "uplo trans n k alpha A lda B ldb beta C ldc"},
    {"3", COMPLEX, "her2k_v2", "uplo trans n k alpha A lda B ldb real_beta C ldc"},
    {"3", ALL, "syrkx", "uplo trans n k alpha A lda B ldb beta C ldc"},
    {"3", COMPLEX, "herkx", "uplo trans n k alpha A lda B ldb real_beta C ldc"},
    {"3", ALL, "trmm_v2", "side uplo trans diag m n alpha A lda B ldb C ldc"},
    {"3", ALL, "trsm_v2", "side uplo trans diag m n alpha A lda B ldb"},
    {"3", ALL, "trsmBatched", "side uplo trans diag m n alpha As lda Bs ldb batch"},
    {"3", ALL, "geam", "transa transb m n alpha A lda beta B ldb C ldc"},
    {"3", ALL, "dgmm", "side m n A lda x incx C ldc"},
};

static std::vector<std::string> words(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> all;
  for (std::string word; stream >> word;) all.push_back(word);
  return all;
}

static bool starts(const std::string& text, const char* start) { return text.rfind(start, 0) == 0; }

// The type of an operand's parts, and whether it has two.
struct Kind {
  Type type;
  bool is_complex;
  Kind real() const { return {type, false}; }
  Kind wide() const { return {type == Type::f64 ? type : Type::f32, is_complex}; }
  cudaDataType name() const {
    const cudaDataType reals[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F};
    return is_complex ? type == Type::f64 ? CUDA_C_64F : CUDA_C_32F : reals[int(type)];
  }
};

static Kind kind_of(const std::string& prefix) {
  auto has = [&](const char* letters) { return prefix.find_first_of(letters) != std::string::npos; };
  return {has("H") ? Type::f16 : has("BT") ? Type::bf16 : has("DZdz") ? Type::f64 : Type::f32, has("CZcz")};
}

// All operands lie in one block, which has a copy on the host.
const size_t ELEMENTS = 80, STRIDE = 40, SLOT = ELEMENTS * 16, BYTES = 12 * SLOT;
static char *on_gpu, *on_host;
static cublasHandle_t handle;

// Parameters that do not have their usual values. A scalar's is its real part, and its imaginary part is then 0.
using Settings = std::map<std::string, long>;

class Call {
 public:
  Call(const std::string& prefix, bool is_wide, const Settings& settings) : prefix_(prefix), kind_(kind_of(prefix)), is_wide_(is_wide), settings_(settings) {}

  // Gives the status, and appends all values to `state`.
  int run(void* function, const std::vector<std::string>& parameters, std::string& state) {
    long arguments[24] = {long(handle)};
    memset(on_host, 0, BYTES);
    for (size_t it = 0; it < parameters.size(); it++) arguments[it + 1] = argument(parameters[it]);
    CHECK(cublasSetPointerMode(handle, cublasPointerMode_t(setting("on_device", 0))));
    CHECK(cudaMemcpy(on_gpu, on_host, BYTES, cudaMemcpyHostToDevice));
    // Every parameter is an integer or a pointer, so one type of function serves all.
    auto& a = arguments;
    int status = ((int (*)(...))function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15], a[16],
                                          a[17], a[18], a[19], a[20], a[21], a[22], a[23]);
    std::vector<char> after(BYTES);
    CHECK(cudaMemcpy(after.data(), on_gpu, BYTES, cudaMemcpyDeviceToHost));
    for (const Operand& it : operands_) {
      const char* bytes = (it.is_on_gpu ? after.data() : on_host) + it.offset;
      state += "\n  " + it.name + ":";
      for (size_t index = 0; index < it.count; index++) {
        char text[32];
        double value = it.name == "index" ? is_wide_ ? *(long*)bytes : *(int*)bytes : decode(it.type, bytes + index * size_of(it.type));
        snprintf(text, sizeof text, it.name == "real_result" && size_of(it.type) == 2 ? " %.2g" : " %.4g", value + 0.0);
        state += std::isnan(value) ? " nan" : text;
      }
    }
    return status;
  }

 private:
  struct Operand {
    std::string name;
    Type type;
    size_t offset, count;
    bool is_on_gpu;
  };

  long setting(const std::string& name, long usual) const { return settings_.count(name) ? settings_.at(name) : usual; }

  long place(const std::string& name, Kind kind, std::vector<double> parts, bool is_on_gpu) {
    size_t offset = operands_.size() * SLOT;
    for (size_t it = 0; it < parts.size(); it++) encode(kind.type, parts[it], on_host + offset + it * size_of(kind.type));
    operands_.push_back({name, kind.type, offset, parts.size(), is_on_gpu});
    return long((is_on_gpu ? on_gpu : on_host) + offset);
  }

  // The elements of A are 1, -1, i or -i, so that triangular systems have exact solutions.
  long array(const std::string& name) {
    bool is_output = name[0] == 'y' || name[0] == 'C';
    Kind kind = is_output && prefix_.size() == 3 && prefix_[2] == 'S' ? kind_.wide() : kind_;
    Random random(name[0]);
    std::vector<double> parts;
    for (size_t it = 0; it < ELEMENTS; it++) {
      double pair[] = {double(random.between(-3, 3)), double(random.between(-3, 3))};
      bool is_imaginary = kind.is_complex && random.between(0, 1);
      if (name[0] == 'A') pair[is_imaginary] = random.pick({-1, 1}), pair[!is_imaginary] = 0;
      if (is_output && setting("beta", 1) == 0) pair[0] = pair[1] = NAN;
      parts.insert(parts.end(), pair, pair + 1 + kind.is_complex);
    }
    long first = place(name, kind, parts, true);
    if (name.size() == 1) return first;
    long list = place("list", kind, {}, true), *entries = (long*)(on_host + operands_.back().offset);
    entries[0] = first + STRIDE * size_of(kind.type) * (1 + kind.is_complex), entries[1] = first;
    return list;
  }

  long argument(const std::string& name) {
    static const Settings USUAL = {{"m", 3},    {"n", 4},    {"k", 2},      {"kl", 1},     {"ku", 2},   {"batch", 2}, {"lda", 6},
                                   {"ldb", 7},  {"ldc", 5},  {"incx", 1},   {"incy", 1},   {"algo", -1}, {"trans", 0}, {"transa", 0},
                                   {"uplo", 0}, {"diag", 0}, {"transb", 0}, {"side", 0},   {"stride", STRIDE}};
    static const std::map<std::string, std::vector<double>> SCALARS = {
        {"alpha", {2, -1}}, {"beta", {-3, 2}}, {"a", {3, 1}}, {"b", {4, -2}}, {"c", {2, 0}}, {"s", {-1, 3}}, {"d1", {4, 0}}, {"d2", {2, 0}}, {"result", {9, 9}}};
    if (USUAL.count(name)) return setting(name, USUAL.at(name));
    if (strchr("ABCxy", name[0])) return array(name);
    Kind kind = starts(name, "real_") ? kind_.real() : starts(name, "wide_") ? kind_.wide() : kind_;
    std::string role = name.substr(name.find('_') + 1);
    bool is_on_gpu = setting("on_device", 0);
    if (role == "type") return kind.name();
    if (role == "sum") return kind.wide().name();
    if (role == "compute") return kind.type == Type::f64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
    if (role == "index") return place(name, {Type::f64, false}, {1.1}, is_on_gpu);
    if (role == "param") return place(name, kind, {-1, 2, -3, 1, 2}, is_on_gpu);
    std::vector<double> parts = settings_.count(role) ? std::vector<double>{double(settings_.at(role)), 0} : SCALARS.at(role);
    parts.resize(1 + kind.is_complex);
    return place(name, kind, parts, is_on_gpu);
  }

  std::string prefix_;
  Kind kind_;
  bool is_wide_;
  Settings settings_;
  std::vector<Operand> operands_;
};

// How many values a parameter that is a choice has.
static int choices(const std::string& name) { return starts(name, "trans") ? 3 : name == "uplo" || name == "diag" || name == "side" ? 2 : 0; }

// Groups of calls, each under a name.
static std::vector<std::pair<std::string, std::vector<Settings>>> trials(const std::string& function, const std::vector<std::string>& parameters) {
  // NVIDIA's library does not check all arguments of these, and what it then does is of no use.
  const bool is_gemv = function.find("gemv") != std::string::npos, is_extended_batch = function.find("BatchedEx") != std::string::npos;
  auto has = [&](const std::string& end) {
    return std::any_of(parameters.begin(), parameters.end(), [&](auto& it) { return it.substr(it.find('_') + 1) == end; });
  };
  std::vector<Settings> all = {{}};
  for (auto& name : parameters)
    for (size_t it = 0, before = all.size(); it < before; it++)
      for (int choice = 1; choice < choices(name); choice++) all.push_back(all[it]), all.back()[name] = choice;
  std::vector<std::pair<std::string, std::vector<Settings>>> groups = {{"choices", all}, {"device", {{{"on_device", 1}, {"incx", 2}, {"incy", 3}}}}};
  if (has("alpha")) groups.push_back({"alpha", {{{"alpha", 0}}, {{"alpha", 0}, {"beta", 1}}, {{"alpha", 0}, {"on_device", 1}}}});
  if (has("beta")) groups.push_back({"beta", {{{"beta", 0}}, {{"beta", 0}, {"alpha", 0}}, {{"beta", 0}, {"on_device", 1}}}});
  for (auto& name : parameters) {
    std::vector<Settings> odd;
    auto add = [&](std::initializer_list<long> values, Settings others = {}) {
      for (long value : values) others[name] = value, odd.push_back(others);
    };
    if (choices(name) && !is_gemv) add({choices(name), 9});
    if (starts(name, "inc")) add({-2});
    if (starts(name, "inc") && !is_gemv) add({0}, {{"n", 1}, {"m", 1}});
    if (starts(name, "ld")) add({0, 1, 2, 3}), add({1, 2, 3}, {{"trans", 1}, {"transa", 1}, {"transb", 1}, {"side", 1}}), add({0}, {{"m", 0}, {"n", 0}, {"k", 0}});
    if (name == "m" || name == "n" || name[0] == 'k') add({-1});
    if (name == "m" || name == "n" || name == "batch" || (name[0] == 'k' && !is_extended_batch)) add({0});
    if (name == "batch" && !is_gemv && !is_extended_batch) add({-1});
    if (!odd.empty()) groups.push_back({name, odd});
  }
  return groups;
}

// Prints a line: for each group, a letter for each call's status, and a digest.
static void try_function(const std::string& name, const std::string& prefix, const std::vector<std::string>& parameters) {
  void* function = dlsym(RTLD_DEFAULT, name.c_str());
  bool is_wide = name.substr(name.size() - 3) == "_64";
  if (!function) printf("%s is missing\n", name.c_str()), exit(1);
  std::string line = name + " " + prefix;
  for (auto& [group, calls] : trials(name, parameters)) {
    std::string statuses, state;
    for (const Settings& settings : calls) {
      int status = Call(prefix, is_wide, settings).run(function, parameters, state);
      statuses += status == 0 ? '.' : status == CUBLAS_STATUS_INVALID_VALUE ? 'v' : status == CUBLAS_STATUS_NOT_SUPPORTED ? 's' : '?';
    }
    uint32_t digest = 2166136261;
    for (char byte : state) digest = (digest ^ byte) * 16777619;
    line += " " + group + "=" + statuses + std::to_string(digest % 100000);
    if (getenv("VERBOSE")) printf("%s %s %s%s\n", name.c_str(), prefix.c_str(), group.c_str(), state.c_str());
  }
  printf("%s\n", line.c_str());
}

int main(int argc, char** argv) {
  CHECK(cublasCreate(&handle));
  CHECK(cudaMalloc((void**)&on_gpu, BYTES));
  CHECK(cudaMallocHost((void**)&on_host, BYTES));
  for (const Family& family : FAMILIES)
    for (auto& prefix : words(family.prefixes))
      for (const char* suffix : {"", "_64"})
        // Only a routine that takes a size has two forms.
        if ((!*suffix || strstr(family.parameters, "n ")) && std::find(argv + 1, argv + argc, std::string(family.part)) != argv + argc)
          try_function("cublas" + (isupper(family.name[0]) ? "" : prefix) + family.name + suffix, prefix, words(family.parameters));
}
