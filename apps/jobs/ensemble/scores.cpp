#include "apps/jobs/ensemble/scores.h"

#include "apps/jobs/ensemble/member_boxes.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::jobs {

using assimilation::Skill;

size_t EnsembleScores::plan(EnsembleScore score, Weight weight) {
  sums_.push_back({std::move(score), std::move(weight)});
  return sums_.size() - 1;
}

/// A piece has the score's number in place of the members, and the means of a `Skill` in place of each line.
void EnsembleScores::submit(expression::Evaluation& evaluation, const ArrayJob::Sender& send, size_t number,
                            expression::PieceGrid& members, const Truth& truth) const {
  for_each_member_box(evaluation, members, [&](const expression::Piece& values) {
    Box box = values.box();
    const auto count = static_cast<int32_t>(std::exchange(box[0], {0, 1}).count);
    const expression::Piece real = truth ? truth(box).as(ElementType::f64) : values;
    const int64_t length = std::exchange(box.back(), {0, sizeof(Skill) / sizeof(double)}).count;
    box[0].first = static_cast<int64_t>(number);
    expression::Piece lines(evaluation.queue(), box, ElementType::f64);
    const int64_t points = values.elements() / count;
    tiles::submit_kernel<assimilation::ScoreLines>(evaluation.queue(), {points / length, length}, count,
                                                   values.read<double>(points), real.read<double>(length),
                                                   lines.write<Skill>());
    send(result_, lines);
  });
}

void EnsembleScores::write(const Box& box, ConstBytes values) {
  Sum& sum = sums_[box[0].first];
  const std::span lines(reinterpret_cast<const Skill*>(values.data()), values.size() / sizeof(Skill));
  for (int64_t line = 0; line < std::ssize(lines); ++line) {
    const double weight = sum.weight ? sum.weight(box[1].first + line * box[1].count / std::ssize(lines)) : 1;
    const Skill& own = lines[line];
    sum.skill = sum.skill + Skill{weight * own.squared_error, weight * own.variance, weight * own.crps};
    sum.weights += weight;
  }
}

EnsembleScore EnsembleScores::operator[](size_t number) const {
  const Sum& sum = sums_[number];
  EnsembleScore score = sum.score;
  score.rmse = std::sqrt(sum.skill.squared_error / sum.weights);
  score.spread = std::sqrt(sum.skill.variance / sum.weights);
  score.crps = sum.skill.crps / sum.weights;
  return score;
}

}  // namespace spillway::jobs
