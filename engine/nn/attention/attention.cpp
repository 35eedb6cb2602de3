#include "engine/nn/attention/attention.h"

#include <optional>

#include "engine/core/lists.h"
#include "engine/nn/attention/attention_kernels.h"
#include "engine/nn/attention/head_tile.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::nn {
namespace {

using In = device::View<const float>;
using Out = device::View<float>;

/// The products of a block of queries with a block of keys. Queries that share a key head form one matrix.
struct BlockProducts {
  BlockProducts(const HeadRegion& queries, const HeadRegion& keys, device::Precision factors)
      : batch(keys.sequences.count * keys.heads.count),
        m(queries.rows() / batch),
        n(keys.tokens.count),
        d(keys.head_size),
        precision(factors) {}

  device::Extent scores() const { return {batch * m, n}; }
  device::Extent outputs() const { return {batch * m, d}; }

  device::MatmulShape to_scores() const {
    return {m, n, d, {d, m * d}, {d, n * d, true}, {n, m * n}, false, batch, precision};
  }
  device::MatmulShape to_queries(bool accumulate) const {
    return {m, d, n, {n, m * n}, {d, n * d}, {d, m * d}, accumulate, batch, precision};
  }
  device::MatmulShape to_keys(bool accumulate) const {
    return {n, d, m, {n, m * n, true}, {d, m * d}, {d, n * d}, accumulate, batch, precision};
  }

  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t d;
  device::Precision precision;
};

schedule::Tile workspace_for(schedule::TaskQueue& queue, std::initializer_list<device::MatmulShape> shapes) {
  size_t bytes = 1;
  for (const device::MatmulShape& shape : shapes) bytes = std::max(bytes, queue.device().matmul_workspace(shape));
  return {queue, bytes};
}

/// One block of tokens, for some heads of some sequences.
struct TokenBlock {
  HeadTile queries;
  HeadTile keys;
  HeadTile values;
  schedule::Tile softmax;
};

/// Where the gradient of the queries, the keys or the values goes, if anywhere.
struct GradientTarget {
  explicit GradientTarget(const HeadColumns& heads) : matrix(heads.tokens.gradient), first(heads.first) {}

  void add(const HeadTile& gradient) const {
    if (matrix) gradient.scatter(*matrix, first, accumulate);
  }

  std::shared_ptr<tiles::Matrix> matrix;
  int64_t first;
  bool accumulate = false;
};

/// Sequences that are attended to together.
struct SequenceGroup {
  Range sequences;
  int64_t first_row;
  int64_t length;  ///< Of each.
};

class CausalAttention {
 public:
  CausalAttention(schedule::TaskQueue& queue, Attention attention, int64_t tokens, const TileRule& rule,
                  RandomStream random)
      : queue_(queue),
        attention_(std::move(attention)),
        random_(random),
        context_(attention_.sequences.context),
        group_(attention_.heads / attention_.key_heads),
        // Short blocks skip more of the scores that the mask would discard.
        blocks_{context_, std::min(context_, ceil_div<int64_t>(rule.edge, 4))} {
    const int64_t heads_in_tile = rule.edge * rule.edge / (blocks_.edge * std::max(blocks_.edge, attention_.head_size));
    key_heads_ = tiles::Tiling::balanced(attention_.key_heads, std::max<int64_t>(1, heads_in_tile / group_));
    group_sequences(tokens, blocks_.count() > 1 ? 1 : std::max<int64_t>(1, heads_in_tile / attention_.heads));
    if (!attention_.rotary_frequencies.empty()) angles_ = rotary_angles(queue, blocks_, attention_.rotary_frequencies);
  }

  void forward(const std::array<const HeadColumns*, 3>& inputs, tiles::Matrix& y, bool keeps) {
    for (const SequenceGroup& sequences : sequences_) {
      for (int64_t heads = 0; heads < key_heads_.count(); ++heads) {
        std::vector<TokenBlock> strand;
        for (int64_t block = 0; block * blocks_.edge < sequences.length; ++block) {
          strand.push_back(gather(inputs, sequences, key_heads_[heads], block));
          HeadTile outputs(queue_, strand.back().queries.region());
          for (int64_t earlier = first_seen_by(blocks_[block].first); earlier <= block; ++earlier)
            attend(strand.back(), strand[earlier], outputs);
          outputs.scatter(y, 0, false);
        }
        if (keeps) strands_.push_back(std::move(strand));
      }
    }
  }

  void backward(const tiles::Matrix& y, const tiles::Matrix& dy, std::array<GradientTarget, 3> targets) {
    for (GradientTarget& target : targets) target.accumulate = target.matrix && target.matrix->is_written();
    for (; !strands_.empty(); strands_.pop_back()) {
      std::vector<TokenBlock>& strand = strands_.back();
      auto gradients = collect(
          strand, [&](const TokenBlock& block) { return unwritten(block.queries.region(), block.keys.region()); });
      // From the end, since a block's gradients are whole once no later queries are left.
      for (; !strand.empty(); strand.pop_back(), gradients.pop_back()) {
        const HeadTile from_above = output_gradient(strand.back(), y, dy);
        for (size_t earlier = first_seen_by(blocks_[std::ssize(strand) - 1].first); earlier < strand.size();
             ++earlier) {
          attend_backwards(strand.back(), strand[earlier], from_above, gradients.back().queries, gradients[earlier]);
        }
        rotate(gradients.back(), std::ssize(strand) - 1, -1);
        targets[0].add(gradients.back().queries);
        targets[1].add(gradients.back().keys);
        targets[2].add(gradients.back().values);
      }
    }
  }

 private:
  void group_sequences(int64_t tokens, int64_t most_together) {
    const std::vector<int64_t>& lengths = attention_.sequences.lengths;
    const int64_t count = lengths.empty() ? tokens / context_ : std::ssize(lengths);
    for (int64_t number = 0, row = 0; number < count; ++number) {
      const int64_t length = lengths.empty() ? context_ : lengths[number];
      const bool joins = lengths.empty() && number % most_together > 0;
      if (!joins) sequences_.push_back({{number, 0}, row, length});
      ++sequences_.back().sequences.count;
      row += length;
    }
  }

  int64_t window() const { return attention_.window > 0 ? attention_.window : context_; }

  /// The earliest block that has a key in this token's window.
  int64_t first_seen_by(int64_t token) const { return std::max<int64_t>(0, token - window() + 1) / blocks_.edge; }

  TokenBlock unwritten(const HeadRegion& queries, const HeadRegion& keys) const {
    return {{queue_, queries}, {queue_, keys}, {queue_, keys}, {}};
  }

  TokenBlock gather(const std::array<const HeadColumns*, 3>& inputs, const SequenceGroup& group, Range key_heads,
                    int64_t number) const {
    const auto region = [&](Range heads) {
      return HeadRegion{group.sequences, blocks_[number].overlap({0, group.length}), heads, attention_.head_size,
                        group.first_row};
    };
    TokenBlock block = unwritten(region({key_heads.first * group_, key_heads.count * group_}), region(key_heads));
    block.queries.gather(*inputs[0]->tokens.value, inputs[0]->first);
    block.keys.gather(*inputs[1]->tokens.value, inputs[1]->first);
    block.values.gather(*inputs[2]->tokens.value, inputs[2]->first);
    block.softmax = schedule::Tile(queue_, block.queries.region().rows() * sizeof(RunningSoftmax));
    rotate(block, number, 1);
    return block;
  }

  void rotate(TokenBlock& block, int64_t number, float direction) const {
    if (!angles_) return;
    block.queries.rotate(angles_->read({number, 0}), direction);
    block.keys.rotate(angles_->read({number, 0}), direction);
  }

  ScoreBlock place_of(const HeadRegion& queries, const HeadRegion& keys) const {
    return {static_cast<int32_t>(queries.tokens.count),
            static_cast<int32_t>(queries.heads.count),
            static_cast<int32_t>(queries.tokens.first),
            static_cast<int32_t>(keys.tokens.first),
            static_cast<int32_t>(window()),
            keys.tokens.first == blocks_[first_seen_by(queries.tokens.first)].first,
            attention_.scale,
            attention_.dropout,
            random_,
            queries.sequences.first * attention_.heads + queries.heads.first,
            attention_.heads,
            context_};
  }

  schedule::Tile scores_for(const BlockProducts& products) const {
    return {queue_, products.scores().rows * products.n * sizeof(float)};
  }

  void attend(const TokenBlock& later, const TokenBlock& earlier, HeadTile& outputs) const {
    const BlockProducts products(later.queries.region(), earlier.keys.region(), queue_.precision());
    const ScoreBlock place = place_of(later.queries.region(), earlier.keys.region());
    const bool continues = outputs.is_written();
    const auto run = [products, place, continues](device::Device& device, In queries, In keys, In values, Out scores,
                                                  device::View<RunningSoftmax> softmax, Out sums,
                                                  device::View<std::byte> room) {
      device.matmul(products.to_scores(), queries.data, keys.data, scores.data, room.data);
      device::launch(device, products.scores(), FindTopScore{{scores.data, scores.stride}, softmax, place});
      if (place.dropout > 0) {
        device::launch(device, products.scores(), WeighScores<true>{scores, softmax, place});
      } else {
        device::launch(device, products.scores(), WeighScores<false>{scores, softmax, place});
      }
      if (continues) device::launch(device, products.outputs(), RescaleOutputs{{softmax.data, 1}, sums, false});
      device.matmul(products.to_queries(continues), scores.data, values.data, sums.data, room.data);
      if (place.first_key == place.first_query)
        device::launch(device, products.outputs(), RescaleOutputs{{softmax.data, 1}, sums, true});
    };
    const schedule::Tile scores = scores_for(products);
    const schedule::Tile workspace = workspace_for(queue_, {products.to_scores(), products.to_queries(continues)});
    queue_.compute({"attention", {2 * products.to_scores().operations()}}, run, later.queries.read(),
                   earlier.keys.read(), earlier.values.read(), scores.overwrite<float>(products.n),
                   continues ? later.softmax.update<RunningSoftmax>(1) : later.softmax.overwrite<RunningSoftmax>(1),
                   outputs.contribute(), workspace.overwrite<std::byte>());
  }

  HeadTile output_gradient(const TokenBlock& block, const tiles::Matrix& y, const tiles::Matrix& dy) const {
    const HeadRegion& region = block.queries.region();
    HeadTile outputs(queue_, region);
    HeadTile gradient(queue_, region);
    outputs.gather(y, 0);
    gradient.gather(dy, 0);
    tiles::submit_kernel<MeasureDrift>(queue_, {region.rows(), region.head_size}, device::NoSettings(), outputs.read(),
                                       gradient.read(), block.softmax.update<RunningSoftmax>(1));
    return gradient;
  }

  void attend_backwards(const TokenBlock& later, const TokenBlock& earlier, const HeadTile& from_above,
                        HeadTile& to_queries, TokenBlock& to_earlier) const {
    const BlockProducts products(later.queries.region(), earlier.keys.region(), queue_.precision());
    const ScoreBlock place = place_of(later.queries.region(), earlier.keys.region());
    const device::MatmulShape into_queries = products.to_queries(to_queries.is_written());
    const device::MatmulShape into_keys = products.to_keys(to_earlier.keys.is_written());
    const auto run = [=](device::Device& device, In queries, In keys, In values, In dy,
                         device::View<const RunningSoftmax> softmax, Out weights, Out slopes, Out dq, Out dk, Out dv,
                         device::View<std::byte> room) {
      device.matmul(products.to_scores(), queries.data, keys.data, weights.data, room.data);
      device.matmul(products.to_scores(), dy.data, values.data, slopes.data, room.data);
      if (place.dropout > 0) {
        device::launch(device, products.scores(), ScoreGradients<true>{softmax, weights, slopes, place});
      } else {
        device::launch(device, products.scores(), ScoreGradients<false>{softmax, weights, slopes, place});
      }
      device.matmul(into_keys, weights.data, dy.data, dv.data, room.data);
      device.matmul(into_keys, slopes.data, queries.data, dk.data, room.data);
      device.matmul(into_queries, slopes.data, keys.data, dq.data, room.data);
    };
    const schedule::Tile weights = scores_for(products);
    const schedule::Tile slopes = scores_for(products);
    const schedule::Tile workspace = workspace_for(queue_, {products.to_scores(), into_queries, into_keys});
    queue_.compute({"attention: gradient", {5 * into_keys.operations()}}, run, later.queries.read(),
                   earlier.keys.read(), earlier.values.read(), from_above.read(), later.softmax.read<RunningSoftmax>(1),
                   weights.overwrite<float>(products.n), slopes.overwrite<float>(products.n), to_queries.contribute(),
                   to_earlier.keys.contribute(), to_earlier.values.contribute(), workspace.overwrite<std::byte>());
  }

  schedule::TaskQueue& queue_;
  Attention attention_;
  RandomStream random_;
  int64_t context_;
  int64_t group_;  // Query heads for each key head.
  tiles::Tiling blocks_;
  tiles::Tiling key_heads_;
  std::vector<SequenceGroup> sequences_;
  std::optional<tiles::Matrix> angles_;
  std::vector<std::vector<TokenBlock>> strands_;  // All the blocks of some heads of some sequences.
};

}  // namespace

Variable causal_attention(Tape& tape, const HeadColumns& queries, const HeadColumns& keys, const HeadColumns& values,
                          Attention attention, const TileRule& rule, RandomStream random) {
  const tiles::Matrix& in = *queries.tokens.value;
  if (!tape.is_training()) attention.dropout = 0;
  const int64_t context = attention.sequences.context;
  random = random.from(tape.portion().own().first * attention.heads * context * context);
  Variable y = tape.result({in.queue(), in.rows(), rule.features(attention.heads * attention.head_size)},
                           queries.tokens.gradient || keys.tokens.gradient || values.tokens.gradient);
  const auto state =
      std::make_shared<CausalAttention>(in.queue(), std::move(attention), in.rows().length, rule, random);
  state->forward({&queries, &keys, &values}, *y.value, y.gradient != nullptr);
  if (!y.gradient) return y;
  tape.record([state, y, targets = std::array{GradientTarget(queries), GradientTarget(keys), GradientTarget(values)}] {
    state->backward(*y.value, *y.gradient, targets);
  });
  return y;
}

}  // namespace spillway::nn
