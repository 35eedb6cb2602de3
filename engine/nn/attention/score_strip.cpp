#include "engine/nn/attention/score_strip.h"

#include "engine/tiles/kernel_task.h"
#include "engine/tiles/products.h"

namespace spillway::nn {
namespace {

template <class Visitor>
void visit_dropout(const ScoreBlock& place, Visitor visitor) {
  place.dropout > 0 ? visitor(std::true_type()) : visitor(std::false_type());
}

}  // namespace

ScoreStrip::ScoreStrip(const TokenBlock& later, const TokenBlock& earlier, const ScoreBlock& place, Range keys)
    : later_(later),
      earlier_(earlier),
      queue_(later.queries.queue()),
      place_(place),
      keys_(keys),
      head_size_(later.queries.region().head_size),
      matrices_(later.queries.region().rows() / place.all_rows) {}

void ScoreStrip::multiply(const Part<const float>& a, const Part<const float>& b, const Part<float>& c) const {
  tiles::submit_product(
      queue_, "attention",
      {c.rows, c.columns, a.columns, a.layout(), b.layout(), c.layout(), c.first.adds, matrices_, queue_.precision()},
      a.first.bytes(), b.first.bytes(), c.first.bytes());
}

tiles::Matrix ScoreStrip::scores_of(const HeadTile& queries, const HeadTile& keys) const {
  tiles::Matrix scores(queue_, extent(), tiles::factor_storage(queue_.precision()));
  multiply(of_queries(queries.read()), of_keys(keys.read()).transpose(), of_scores(scores.overwrite({0, 0})));
  return scores;
}

void ScoreStrip::attend(HeadTile& outputs) const {
  tiles::Matrix scores = scores_of(later_.queries, earlier_.keys);
  const schedule::Tile& softmax = later_.softmax;
  const auto find_top = tiles::call<FindTopScore>(
      place_, scores.read({0, 0}),
      outputs.is_written() ? softmax.update<RunningSoftmax>(1) : softmax.overwrite<RunningSoftmax>(1));
  visit_dropout(place_, [&](auto drops) {
    using Weigh = WeighScores<decltype(drops)::value>;
    tiles::submit_call(
        queue_, Weigh::kName, extent(),
        then(find_top, tiles::call<Weigh>(place_, scores.update({0, 0}), softmax.update<RunningSoftmax>(1))));
  });
  if (!place_.opens) {
    tiles::submit_kernel<DecayOutputs>(queue_, {extent().rows, head_size_}, place_, outputs.contribute(),
                                       softmax.read<RunningSoftmax>(1));
  }
  multiply(of_scores(scores.read({0, 0})), of_keys(earlier_.values.read()),
           of_queries(outputs.contribute().adding(!place_.opens)));
}

ScoreStrip::Part<float> ScoreStrip::add_to_keys(HeadTile& gradient) const {
  if (!gradient.is_written() && keys_.count < gradient.region().tokens.count) gradient.clear();
  const bool accumulate = gradient.is_written();
  return of_keys(gradient.contribute().adding(accumulate));
}

void ScoreStrip::attend_backwards(const HeadTile& from_above, HeadTile& to_queries, TokenBlock& to_earlier) const {
  tiles::Matrix weights = scores_of(later_.queries, earlier_.keys);
  tiles::Matrix slopes = scores_of(from_above, earlier_.values);
  visit_dropout(place_, [&](auto drops) {
    tiles::submit_kernel<ScoreGradients<decltype(drops)::value>>(queue_, extent(), place_, weights.update({0, 0}),
                                                                 slopes.update({0, 0}),
                                                                 later_.softmax.read<RunningSoftmax>(1));
  });
  multiply(of_scores(weights.read({0, 0})).transpose(), of_queries(from_above.read()), add_to_keys(to_earlier.values));
  multiply(of_scores(slopes.read({0, 0})).transpose(), of_queries(later_.queries.read()), add_to_keys(to_earlier.keys));
  multiply(of_scores(slopes.read({0, 0})), of_keys(earlier_.keys.read()),
           of_queries(to_queries.contribute().adding(!place_.opens)));
}

}  // namespace spillway::nn
