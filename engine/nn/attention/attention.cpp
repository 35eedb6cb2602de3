#include "engine/nn/attention/attention.h"

#include <optional>

#include "engine/core/lists.h"
#include "engine/nn/attention/score_strip.h"

namespace spillway::nn {
namespace {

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
        factors_(tiles::factor_storage(queue.precision())) {
    // Short strips skip more of the scores that the mask would discard, and long ones multiply faster.
    const auto longest_strip = ceil_div<int64_t>(rule.edge, 4);
    const int64_t least_strip = std::min({context_, longest_strip, std::max<int64_t>(128, rule.edge / 16)});
    const int64_t area = rule.edge * rule.edge;
    const int64_t of_key = group_ * std::max(least_strip, attention_.head_size);
    blocks_ = {context_, std::min(context_, std::clamp(area / of_key, longest_strip, rule.edge))};
    const int64_t most_key_heads = std::max<int64_t>(1, area / (blocks_.edge * of_key));
    key_heads_ = tiles::Tiling::balanced(attention_.key_heads, most_key_heads);
    group_sequences(tokens, blocks_.count() > 1 ? 1 : std::max<int64_t>(1, most_key_heads / attention_.key_heads));
    const int64_t fitting = area / (sequences_[0].sequences.count * key_heads_.edge * group_ * blocks_.edge);
    strip_ = tiles::Tiling::balanced(blocks_.edge, std::clamp(fitting, least_strip, longest_strip)).edge;
    if (!attention_.rotary_frequencies.empty()) angles_ = rotary_angles(queue, blocks_, attention_.rotary_frequencies);
  }

  void forward(const std::array<const HeadColumns*, 3>& inputs, tiles::Matrix& y, bool keeps) {
    for (const SequenceGroup& sequences : sequences_) {
      for (int64_t heads = 0; heads < key_heads_.count(); ++heads) {
        std::vector<TokenBlock> strand;
        std::optional<tiles::Matrix> origins;
        for (int64_t block = 0; block * blocks_.edge < sequences.length; ++block) {
          strand.push_back(gather(inputs, sequences, key_heads_[heads], block));
          centre(strand.back().keys, origins);
          HeadTile outputs(queue_, strand.back().queries.region(), tiles::Storage::padded);
          for_each_strip(strand, [&](const ScoreStrip& strip, int64_t /*earlier*/) { strip.attend(outputs); });
          outputs.scatter_outputs(y, strand.back().softmax);
        }
        if (keeps) strands_.push_back(std::move(strand));
      }
    }
  }

  void backward(const tiles::Matrix& y, const tiles::Matrix& dy, std::array<GradientTarget, 3> targets) {
    for (GradientTarget& target : targets) target.accumulate = target.matrix && target.matrix->is_written();
    for (; !strands_.empty(); strands_.pop_back()) {
      std::vector<TokenBlock>& strand = strands_.back();
      auto gradients = collect(strand, [&](const TokenBlock& block) {
        return unwritten(block.queries.region(), block.keys.region(), tiles::Storage::padded);
      });
      // From the end, since a block's gradients are whole once no later queries are left.
      for (; !strand.empty(); strand.pop_back(), gradients.pop_back()) {
        HeadTile from_above(queue_, strand.back().queries.region(), factors_);
        from_above.gather_gradient(y, dy, strand.back().softmax);
        for_each_strip(strand, [&](const ScoreStrip& strip, int64_t earlier) {
          strip.attend_backwards(from_above, gradients.back().queries, gradients[earlier]);
        });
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

  TokenBlock unwritten(const HeadRegion& queries, const HeadRegion& keys, tiles::Storage storage) const {
    return {{queue_, queries, storage}, {queue_, keys, storage}, {queue_, keys, storage}};
  }

  TokenBlock gather(const std::array<const HeadColumns*, 3>& inputs, const SequenceGroup& group, Range key_heads,
                    int64_t number) const {
    const auto region = [&](int64_t heads_each) {
      return HeadRegion{group.sequences,
                        blocks_[number].overlap({0, group.length}),
                        {key_heads.first * heads_each, key_heads.count * heads_each},
                        heads_each,
                        attention_.head_size,
                        group.first_row};
    };
    TokenBlock block = unwritten(region(group_), region(1), factors_);
    block.queries.gather(*inputs[0]->tokens.value, inputs[0]->first);
    block.keys.gather(*inputs[1]->tokens.value, inputs[1]->first);
    block.values.gather(*inputs[2]->tokens.value, inputs[2]->first);
    block.softmax = schedule::Tile(queue_, block.queries.region().rows() * sizeof(RunningSoftmax));
    rotate(block, number, 1);
    return block;
  }

  /// A softmax ignores what all keys have in common. In some models that is a bias so large that scores in bf16 would
  /// keep nothing else, so keys are taken from the first of their sequence.
  void centre(HeadTile& keys, std::optional<tiles::Matrix>& origins) const {
    if (!attention_.has_far_keys || factors_ != tiles::Storage::narrow) return;
    if (!origins) origins = keys.first_tokens();
    keys.subtract(*origins);
  }

  void rotate(TokenBlock& block, int64_t number, float direction) const {
    if (!angles_) return;
    block.queries.rotate(angles_->read({number, 0}), direction);
    block.keys.rotate(angles_->read({number, 0}), direction);
  }

  /// `strip` and `seen` count the tokens of a sequence.
  ScoreBlock place_of(const HeadRegion& queries, Range strip, Range seen, bool opens) const {
    const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
    return {narrow(strip.count * group_),
            narrow(queries.tokens.count * group_),
            narrow((strip.first - queries.tokens.first) * group_),
            narrow(group_),
            narrow(queries.heads.count / group_),
            narrow(strip.first),
            narrow(seen.first),
            narrow(window()),
            opens,
            attention_.scale,
            attention_.dropout,
            random_,
            queries.sequences.first * attention_.heads + queries.heads.first,
            attention_.heads,
            context_};
  }

  /// For the queries of the strand's last block. The last strip comes first, since it is likeliest to see all keys.
  template <class Visitor>
  void for_each_strip(const std::vector<TokenBlock>& strand, Visitor visitor) const {
    const HeadRegion& queries = strand.back().queries.region();
    const tiles::Tiling strips{queries.tokens.count, strip_};
    for (int64_t earlier = 0; earlier < std::ssize(strand); ++earlier) {
      for (int64_t number = strips.count() - 1; number >= 0; --number) {
        const Range strip{queries.tokens.first + strips[number].first, strips[number].count};
        const int64_t oldest = std::max<int64_t>(0, strip.first - window() + 1);
        const Range seen = blocks_[earlier].overlap({oldest, strip.end() - oldest});
        if (seen.count <= 0) continue;
        visitor(ScoreStrip(strand.back(), strand[earlier], place_of(queries, strip, seen, seen.first == oldest),
                           {seen.first - blocks_[earlier].first, seen.count}),
                earlier);
      }
    }
  }

  schedule::TaskQueue& queue_;
  Attention attention_;
  RandomStream random_;
  int64_t context_;
  int64_t group_;  // Query heads for each key head.
  tiles::Storage factors_;
  tiles::Tiling blocks_;
  int64_t strip_;  // Queries of a block that meet the keys together.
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
  Variable y = tape.result({in.queue(), in.rows(), rule.features(attention.heads * attention.head_size),
                            tiles::storage_for(in.queue().precision())},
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
