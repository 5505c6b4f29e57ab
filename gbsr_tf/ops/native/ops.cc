// The TensorFlow ops: each checks its inputs, then spreads rows over the intra-op thread pool.
// compiled.py documents their arguments and sets their static shapes.
#include <sys/mman.h>

#include <atomic>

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

struct Dense {
  explicit Dense(const Tensor& tensor) : data(Floats(tensor)) {
    Require(tensor.dims() == 2, "a dense operand must be a matrix");
    rows = tensor.dim_size(0), dim = tensor.dim_size(1);
  }
  const float* operator[](int64_t row) const { return data + row * dim; }
  const float* data;
  int64_t rows, dim;
};

struct Csr {
  Csr(const Tensor& indptr, const Tensor& indices, const Tensor* entries, int64_t column_count)
      : rows(indptr.NumElements() - 1), size(indices.NumElements()),
        starts(Indices(indptr, 0, size + 1)), columns(Indices(indices, 0, column_count)),
        values(entries ? Floats(*entries) : nullptr) {
    Require(rows >= 0 && starts[0] == 0 && starts[rows] == size &&
                std::is_sorted(starts, starts + rows + 1),
            "indptr must rise from 0 to the number of entries");
    Require(!entries || entries->NumElements() == size, "each entry needs one value");
  }
  Row operator[](int64_t row) const {
    const int32_t start = starts[row];
    return {columns + start, values ? values + start : nullptr, starts[row + 1] - start,
            starts[rows] - start};
  }
  int64_t rows, size;
  const int32_t *starts, *columns;
  const float* values;
};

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
  pool->workers->TransformRangeConcurrently(1, threads, [&](int64_t, int64_t) {
    tensorflow::port::ScopedFlushDenormal flush;
    for (int64_t at; (at = next.fetch_add(chunk)) < total;) body(at, std::min(at + chunk, total));
  });
}

constexpr int64_t kRowChunk = 128;

void CsrProduct(OpKernelContext* context) {
  const int count = (context->num_inputs() - 5) / 3;
  const Dense x(context->input(3 * count + 1)), addend(context->input(3 * count + 3));
  const Tensor &rows_in = context->input(3 * count), &slots_in = context->input(3 * count + 2);
  const int32_t* slots = Indices(slots_in, -1, x.rows);
  const bool slotted = slots_in.NumElements() > 0;
  std::vector<Csr> parts;
  for (int p = 0; p < count; ++p) {
    parts.emplace_back(context->input(p), context->input(count + p), &context->input(2 * count + p),
                       slotted ? slots_in.NumElements() : x.rows);
    Require(parts[p].rows == parts[0].rows, "the matrices must have the same shape");
  }
  const int32_t* rows = Indices(rows_in, 0, parts[0].rows);
  const int32_t* addend_slots = Indices(context->input(3 * count + 4), -1, addend.rows);
  const int64_t added = context->input(3 * count + 4).NumElements();
  Require(!added || (added == rows_in.NumElements() && addend.dim == x.dim),
          "the addend must have the shape of the result");
  float* out = Output(context, 0, {rows_in.NumElements(), x.dim});
  InParallel(context, rows_in.NumElements(), kRowChunk, [&](int64_t begin, int64_t end) {
    std::vector<Row> entries(count);
    std::vector<int32_t> columns;
    std::vector<float> values;
    for (int64_t r = begin; r < end; ++r) {
      size_t size = 0;
      for (int p = 0; p < count; ++p) size += (entries[p] = parts[p][rows[r]]).size;
      if (slotted) {
        if (size > columns.size()) columns.resize(2 * size), values.resize(2 * size);
        size_t kept = 0;
        for (Row& row : entries) {
          row = KeepSlotted(row, slots, columns.data() + kept, values.data() + kept);
          kept += row.size;
        }
      }
      const float* start = added && addend_slots[r] >= 0 ? addend[addend_slots[r]] : nullptr;
      ProductRow(entries, x.data, start, x.dim, out + r * x.dim);
    }
  });
}

// The inputs that the three per-edge ops begin with.
struct Edges {
  Edges(OpKernelContext* context, const Tensor* values)
      : left(context->input(2)), right(context->input(3)),
        pattern(context->input(0), context->input(1), values, right.rows) {
    Require(left.dim == right.dim, "left and right must be equally wide");
  }
  // Returns one output per edge, which body(row, the row's outputs) adds to.
  template <typename Body>
  void Map(OpKernelContext* context, Body body) const {
    float* out = Output(context, 0, {pattern.size});
    InParallel(context, pattern.rows, kRowChunk, [&](int64_t begin, int64_t end) {
      std::fill(out + pattern.starts[begin], out + pattern.starts[end], 0.f);
      for (int64_t r = begin; r < end; ++r) body(r, out + pattern.starts[r]);
    });
  }
  const Dense left, right;
  const Csr pattern;
};

void EdgeDot(OpKernelContext* context) {
  const Edges e(context, nullptr);
  const int32_t* slots = Indices(context->input(4), -1, e.left.rows);
  Require(context->input(4).NumElements() == e.pattern.rows, "each row needs one slot");
  e.Map(context, [&](int64_t r, float* out) {
    if (slots[r] >= 0) DotRow(e.pattern[r], e.left[slots[r]], e.right.data, e.left.dim, out);
  });
}

void EdgeMlp(OpKernelContext* context) {
  const Edges e(context, nullptr);
  Require(e.left.rows == e.pattern.rows, "left needs one row per matrix row");
  Require(context->input(4).NumElements() == e.left.dim, "each column needs one weight");
  const float* weights = Floats(context->input(4));
  e.Map(context, [&](int64_t r, float* out) {
    MlpRow(e.pattern[r], e.left[r], e.right.data, weights, e.left.dim, out);
  });
}

void EdgeMlpGradient(OpKernelContext* context) {
  const Edges e(context, &context->input(4));
  Require(e.left.rows == e.pattern.rows, "left needs one row per matrix row");
  float* out = Output(context, 0, {e.left.rows, e.left.dim});
  InParallel(context, e.left.rows, kRowChunk, [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      MlpGradientRow(e.pattern[r], e.left[r], e.right.data, e.left.dim, out + r * e.left.dim);
    }
  });
}

// tf.gather, which copies single floats several times more slowly.
void Take(OpKernelContext* context) {
  const float* values = Floats(context->input(0));
  const int32_t* order = Indices(context->input(1), 0, context->input(0).NumElements());
  float* out = Output(context, 0, context->input(1).shape());
  InParallel(context, context->input(1).NumElements(), 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t e = begin; e < end; ++e) out[e] = values[order[e]];
  });
}

void KernelDependence(OpKernelContext* context) {
  const Dense x(context->input(0)), y(context->input(1));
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
#define GBSR_EDGE_OP(name)                                      \
  GBSR_OP(name).Input("indptr: int32").Input("indices: int32") \
      .Input("left: float").Input("right: float").Output("out: float")

GBSR_OP(CsrProduct).Attr("N: int >= 1")
    .Input("indptr: N * int32").Input("indices: N * int32").Input("values: N * float")
    .Input("rows: int32").Input("x: float").Input("slots: int32")
    .Input("addend: float").Input("addend_slots: int32").Output("out: float");
GBSR_EDGE_OP(EdgeDot).Input("slots: int32");
GBSR_EDGE_OP(EdgeMlp).Input("weights: float");
GBSR_EDGE_OP(EdgeMlpGradient).Input("upstream: float");
GBSR_OP(Take).Input("values: float").Input("order: int32").Output("out: float");
GBSR_OP(KernelDependence)
    .Input("x: float").Input("y: float").Input("sigma2: float").Input("weights: float")
    .Output("value: float").Output("dx: float").Output("dy: float");
GBSR_OP(LogPartition).Input("x: float").Input("y: float")
    .Output("sums: float").Output("dx: float").Output("dy: float");

}  // namespace
}  // namespace gbsr
