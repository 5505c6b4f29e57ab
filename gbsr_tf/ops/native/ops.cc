// The TensorFlow ops: each checks its inputs, then spreads rows over the intra-op thread pool.
// compiled.py documents their arguments and sets their static shapes.
#include <sys/mman.h>

#include <atomic>
#include <numeric>

#include "hsic.h"
#include "softmax.h"
#include "sparse.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/denormal.h"
#include "tensorflow/core/platform/threadpool.h"

namespace gbsr {
namespace {

using tensorflow::OpKernelContext;
using tensorflow::Tensor;

// Checks throw, so that an op reads top to bottom; `Op` below turns that into a status.
void Require(bool holds, const char* message) {
  if (!holds) throw absl::InvalidArgumentError(message);
}

void Require(absl::Status status) {
  if (!status.ok()) throw status;
}

const float* Floats(const Tensor& tensor) { return tensor.flat<float>().data(); }

// Returns the entries of a vector, having checked that all lie in [lowest, end).
const int32_t* Indices(const Tensor& tensor, int32_t lowest, int64_t end) {
  Require(tensor.dims() == 1, "indices must be a vector");
  const int32_t* entries = tensor.flat<int32_t>().data();
  const int64_t size = tensor.NumElements();
  uint32_t highest = 0;  // Unsigned, so that an entry below `lowest` is the highest.
  for (int64_t e = 0; e < size; ++e) highest = std::max(highest, uint32_t(entries[e]) - lowest);
  Require(size == 0 || highest < end - lowest, "an index is out of range");
  return entries;
}

Dense AsDense(const Tensor& tensor) {
  Require(tensor.dims() == 2, "a dense operand must be a matrix");
  return {Floats(tensor), tensor.dim_size(0), tensor.dim_size(1)};
}

Csr AsCsr(const Tensor& indptr, const Tensor& indices, const Tensor* values) {
  const int64_t rows = indptr.NumElements() - 1, size = indices.NumElements();
  const int32_t* starts = Indices(indptr, 0, size + 1);
  Require(rows >= 0 && starts[0] == 0 && starts[rows] == size &&
              std::is_sorted(starts, starts + rows + 1),
          "indptr must rise from 0 to the number of entries");
  Require(!values || values->NumElements() == size, "each entry needs one value");
  return {rows, size, starts, indices.flat<int32_t>().data(), values ? Floats(*values) : nullptr};
}

// Rows are read at random, which on 4 KB pages misses the TLB most of the time.
float* OnHugePages(Tensor& tensor) {
  float* data = tensor.flat<float>().data();
#ifdef MADV_HUGEPAGE
  if (tensor.TotalBytes() >= 4 << 20) {
    const uintptr_t start = reinterpret_cast<uintptr_t>(data), page = start & ~uintptr_t{4095};
    madvise(reinterpret_cast<void*>(page), tensor.TotalBytes() + start - page, MADV_HUGEPAGE);
  }
#endif
  return data;
}

float* Output(OpKernelContext* context, int index, const tensorflow::TensorShape& shape) {
  Tensor* tensor;
  Require(context->allocate_output(index, shape, &tensor));
  return OnHugePages(*tensor);
}

// Calls body(begin, end) on chunks of [0, total). Threads take the next chunk when they are
// free, because rows differ in length by orders of magnitude.
template <typename Body>
void InParallel(OpKernelContext* context, int64_t total, int64_t chunk, Body body) {
  const auto* pool = context->device()->tensorflow_cpu_worker_threads();
  const int64_t threads = std::min<int64_t>(pool->num_threads, (total + chunk - 1) / chunk);
  std::atomic<int64_t> next(0);
  std::atomic<bool> in_range(true);
  pool->workers->TransformRangeConcurrently(1, threads, [&](int64_t, int64_t) {
    tensorflow::port::ScopedFlushDenormal flush;
    try {
      for (int64_t at; (at = next.fetch_add(chunk)) < total;) body(at, std::min(at + chunk, total));
    } catch (const std::out_of_range&) {
      in_range = false;
    }
  });
  Require(in_range, "an index is out of range");
}

constexpr int64_t kRowChunk = 256;

// The inputs that both products begin with.
std::vector<Csr> Parts(OpKernelContext* context) {
  tensorflow::OpInputList indptr;
  Require(context->input_list("indptr", &indptr));
  const int n = indptr.size();
  std::vector<Csr> parts;
  for (int p = 0; p < n; ++p) {
    parts.push_back(AsCsr(context->input(p), context->input(n + p), &context->input(2 * n + p)));
    Require(parts[p].rows == parts[0].rows, "the matrices must have the same shape");
  }
  return parts;
}

void CsrProduct(OpKernelContext* context) {
  std::vector<Csr> parts = Parts(context);
  const Dense x = AsDense(context->input(3 * parts.size()));
  const Tensor& wanted = context->input(3 * parts.size() + 1);
  const int32_t* rows = Indices(wanted, 0, parts[0].rows);
  const size_t first_twin = 3 * parts.size() + 2, twins = context->num_inputs() - first_twin;
  for (size_t p = 0; p < twins; ++p) {
    const Tensor& values = context->input(first_twin + p);
    Require(p < parts.size() && values.NumElements() == parts[p].size, "each twin needs an entry");
    parts[p].twins = Floats(values);
  }
  float* out = Output(context, 0, {wanted.NumElements(), x.dim});
  float* twin_out = Output(context, 1, {twins ? wanted.NumElements() : 0, x.dim});
  InParallel(context, wanted.NumElements(), kRowChunk, [&](int64_t begin, int64_t end) {
    const auto nothing = [](int) -> const float* { return nullptr; };
    Product(parts, rows + begin, end - begin, x, nothing, nullptr, out + begin * x.dim,
            twins ? twin_out + begin * x.dim : nullptr);
  });
}

void CsrProductGradient(OpKernelContext* context) {
  std::vector<Csr> parts = Parts(context);
  const auto input = [&](int i) -> const Tensor& { return context->input(3 * parts.size() + i); };
  const Dense flow = AsDense(input(0)), addend = AsDense(input(2)), layer = AsDense(input(4));
  const int32_t* slots = Indices(input(1), -1, flow.rows);
  const int32_t* addend_slots = Indices(input(3), -1, addend.rows);
  const int64_t total = parts[0].rows, dim = flow.dim;
  const int64_t slotted = input(1).NumElements(), added = input(3).NumElements();
  Require(!added || (added == total && addend.dim == dim), "the addend has the wrong shape");
  const bool learns = context->num_outputs() > 1;
  Require(!learns || (layer.rows == total && layer.dim == dim), "the layer has the wrong shape");
  Require(context->num_outputs() <= 1 + parts.size(), "only the given matrices can be learned");
  float* out = Output(context, 0, {total, dim});
  for (int p = 0; p + 1 < context->num_outputs(); ++p) {
    parts[p].results = Output(context, p + 1, {parts[p].size});
  }
  InParallel(context, total, kRowChunk, [&](int64_t begin, int64_t end) {
    std::vector<Csr> read = parts;
    std::vector<Kept> kept;
    kept.reserve(parts.size());
    for (size_t p = 0; p < parts.size(); ++p) {
      ClearResults(parts[p], begin, end);
      if (slotted) read[p] = kept.emplace_back(parts[p], begin, end, slots, slotted).Matrix();
    }
    int32_t rows[kRowChunk];
    std::iota(rows, rows + (end - begin), slotted ? 0 : begin);
    const auto start = [&](int r) {
      return added && addend_slots[begin + r] >= 0 ? addend[addend_slots[begin + r]] : nullptr;
    };
    Product(read, rows, end - begin, flow, start, learns ? layer[begin] : nullptr, out + begin * dim,
            nullptr);
    for (const Kept& part : kept) part.HandBackResults();
  });
}

// The inputs that the edge MLP and its gradient begin with.
struct MlpInputs {
  MlpInputs(OpKernelContext* context, const Tensor* values)
      : edges(AsCsr(context->input(0), context->input(1), values)),
        left(AsDense(context->input(2))), right(AsDense(context->input(3))),
        weights(Floats(context->input(4))) {
    Require(left.dim == right.dim, "left and right must be equally wide");
    Require(left.rows == edges.rows, "left needs one row per matrix row");
    Require(context->input(4).NumElements() == left.dim, "each column needs one weight");
  }
  Csr edges;
  const Dense left, right;
  const float* weights;
};

void EdgeMlp(OpKernelContext* context) {
  MlpInputs in(context, nullptr);
  in.edges.results = Output(context, 0, {in.edges.size});
  InParallel(context, in.edges.rows, kRowChunk, [&](int64_t begin, int64_t end) {
    Mlp(in.edges, in.left, in.right, in.weights, begin, end);
  });
}

// The weights' gradient has a row for each chunk, so that no two threads add to one.
void EdgeMlpGradient(OpKernelContext* context) {
  const MlpInputs in(context, &context->input(5));
  const int64_t rows = in.left.rows, dim = in.left.dim;
  float* d_left = Output(context, 0, {rows, dim});
  float* d_weights = Output(context, 1, {(rows + kRowChunk - 1) / kRowChunk, dim});
  InParallel(context, rows, kRowChunk, [&](int64_t begin, int64_t end) {
    MlpGradient(in.edges, in.left, in.right, in.weights, begin, end, d_left,
                d_weights + begin / kRowChunk * dim);
  });
}

// tf.gather, which copies single floats several times more slowly.
void Take(OpKernelContext* context) {
  const float* values = Floats(context->input(0));
  const int32_t* order = context->input(1).flat<int32_t>().data();
  float* out = Output(context, 0, context->input(1).shape());
  const int64_t size = context->input(0).NumElements();
  InParallel(context, context->input(1).NumElements(), 1 << 15, [&](int64_t begin, int64_t end) {
    for (int64_t e = begin; e < end; ++e) {
      __builtin_prefetch(values + order[std::min(e + 96, end - 1)]);
      out[e] = values[Checked(order[e], size)];
    }
  });
}

void KernelDependence(OpKernelContext* context) {
  const Dense x = AsDense(context->input(0)), y = AsDense(context->input(1));
  const Tensor &sigma2 = context->input(2), &weights = context->input(3);
  Require(x.rows == y.rows && x.dim == y.dim && x.dim > 0, "x and y must have the same shape");
  Require(sigma2.NumElements() == 1 && weights.NumElements() == 3, "give one σ² and 3 weights");
  Tensor scratch;
  Require(context->allocate_temp(tensorflow::DT_FLOAT, {Hsic::ScratchSize(x.rows)}, &scratch));
  Hsic hsic({x.data, y.data}, x.rows, x.dim, *Floats(sigma2), Floats(weights), OnHugePages(scratch));
  const int64_t blocks = BlockCount(x.rows);
  InParallel(context, blocks, 1, [&](int64_t j, int64_t) { hsic.MakeKernels(blocks - 1 - j); });
  *Output(context, 0, {}) = hsic.Value();
  float *dx = Output(context, 1, {x.rows, x.dim}), *dy = Output(context, 2, {x.rows, x.dim});
  InParallel(context, blocks, 1, [&](int64_t i, int64_t) { hsic.Gradients(i, {dx, dy}); });
}

void LogPartition(OpKernelContext* context) {
  const Tensor &x = context->input(0), &y = context->input(1);
  Require(x.dims() == 3 && x.shape() == y.shape() && x.NumElements() > 0,
          "x and y must have the same shape, [groups, n, dim]");
  const int64_t groups = x.dim_size(0), n = x.dim_size(1), dim = x.dim_size(2);
  float* sums = Output(context, 0, {groups});
  float *dx = Output(context, 1, x.shape()), *dy = Output(context, 2, x.shape());
  InParallel(context, groups, 1, [&](int64_t group, int64_t) {
    const int64_t at = group * n * dim;
    sums[group] = LogPartitionSum(Floats(x) + at, Floats(y) + at, n, dim, dx + at, dy + at);
  });
}

template <void (*kCompute)(OpKernelContext*)>
struct Op : tensorflow::OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    try {
      kCompute(context);
    } catch (const absl::Status& status) {
      context->SetStatus(status);
    }
  }
};

#define GBSR_OP(name)                                                                   \
  REGISTER_KERNEL_BUILDER(Name("Gbsr" #name).Device(tensorflow::DEVICE_CPU), Op<name>); \
  REGISTER_OP("Gbsr" #name).SetShapeFn(tensorflow::shape_inference::UnknownShape)
#define GBSR_PRODUCT_OP(name)                                                       \
  GBSR_OP(name).Attr("N: int >= 1").Input("indptr: N * int32").Input("indices: N * int32") \
      .Input("values: N * float").Input("x: float").Output("out: float")
#define GBSR_MLP_OP(name)                                      \
  GBSR_OP(name).Input("indptr: int32").Input("indices: int32") \
      .Input("left: float").Input("right: float").Input("weights: float").Output("out: float")

GBSR_PRODUCT_OP(CsrProduct).Input("rows: int32")
    .Attr("K: int >= 0").Input("twins: K * float").Output("twin_out: float");
GBSR_PRODUCT_OP(CsrProductGradient).Input("slots: int32")
    .Input("addend: float").Input("addend_slots: int32").Input("layer: float")
    .Attr("learned: int >= 0").Output("dots: learned * float");
GBSR_MLP_OP(EdgeMlp);
GBSR_MLP_OP(EdgeMlpGradient).Input("upstream: float").Output("d_weights: float");
GBSR_OP(Take).Input("values: float").Input("order: int32").Output("out: float");
GBSR_OP(KernelDependence)
    .Input("x: float").Input("y: float").Input("sigma2: float").Input("weights: float")
    .Output("value: float").Output("dx: float").Output("dy: float");
GBSR_OP(LogPartition).Input("x: float").Input("y: float")
    .Output("sums: float").Output("dx: float").Output("dy: float");

}  // namespace
}  // namespace gbsr
