#include <numeric>

#include "spillway/spillway.hpp"
#include "tests/apps/api/own_kernels.h"
#include "tests/support/backends.h"
#include "tests/support/command_line.h"

namespace spillway::test {
namespace {

Options on_backend(Placement placement) {
  if (placement == Placement::host) return {{"device", "cpu"}, {"quiet", true}};
  return {{"device", "cuda"},
          {"gpu-memory", placement == Placement::managed_pool ? "managed" : "explicit"},
          {"quiet", true}};
}

/// Runs `job` with the least RAM that it accepts.
template <class Body>
Summary with_least_ram(Options options, Body job) {
  for (options.set("ram", "4K");;) {
    try {
      return job(options);
    } catch (const TooLittleMemory& refusal) {
      options.set("ram", refusal.least);
    }
  }
}

template <class Real>
std::vector<Real> uneven_values(int64_t count, int64_t seed) {
  std::vector<Real> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<Real>((i * i * seed + 7 * i) % 101 - 70);
  return values;
}

/// `stir` by plain loops. A plane counts as a volume whose middle axis has one cell.
template <class Real>
std::vector<Real> stirred(const Shape& shape, std::vector<Real> a, std::vector<Real> b, Steps steps) {
  const std::array axes{GridAxis{shape[0], steps.boundary}, GridAxis{shape.size() == 3 ? shape[1] : 1, steps.boundary},
                        GridAxis{shape.back(), steps.boundary}};
  for (int64_t step = 0; step < steps.count; ++step) {
    const std::array before{a, b};
    for (int64_t cell = 0; cell < std::ssize(a); ++cell) {
      const auto f = [&](int field, int i, int j, int k) {
        const int64_t line = cell / axes[2].cells;
        const int64_t plane = axes[0].resolve(line / axes[1].cells + i).index;
        const int64_t row = plane * axes[1].cells + axes[1].resolve(line % axes[1].cells + j).index;
        return before[field][row * axes[2].cells + axes[2].resolve(cell % axes[2].cells + k).index];
      };
      a[cell] = (f(1, -2, 1, 1) + f(0, 0, 0, 0)) / 2;
      b[cell] = (f(0, 1, -2, -2) + f(1, 0, 0, 2)) / 2;
    }
  }
  std::transform(a.begin(), a.end(), b.begin(), a.begin(),
                 [](Real first, Real second) { return first - 3.0 * second; });
  return a;
}

template <class Real>
void check_stirring(const Shape& shape, Steps steps, const Options& options) {
  const std::vector<Real> a = uneven_values<Real>(element_count(shape), 3);
  const std::vector<Real> b = uneven_values<Real>(element_count(shape), 5);
  const auto [first, second] = stir(Array::borrow(a.data(), shape), Array::borrow(b.data(), shape), steps);
  const Array mixed = Array::compute("a - 3 * b", {{"a", first}, {"b", second}});
  std::vector<Real> found;
  with_least_ram(Options(options).set("tile", "4K"), [&](const Options& least) { return mixed.read(found, least); });
  EXPECT_EQ(found, stirred(shape, a, b, steps));
  mixed.read(found, options);
  EXPECT_EQ(found, stirred(shape, a, b, steps));
}

/// The input of the activation has a second use, so that gradients are added up.
CustomModel residual_model(const std::function<Tensor(Net&, const Tensor&)>& activate) {
  return {[activate](Net& net, const Tensor& x) {
    const Tensor hidden = net.linear("in", x, 20);
    return net.linear("out", activate(net, net.add(activate(net, hidden), hidden)), net.outputs());
  }};
}

Options three_classes(const TemporaryFolder& folder, Options options) {
  if (folder.names().empty()) write_three_classes(folder, 200, 12);
  return options.set("x", folder / "x.npy").set("y", folder / "y.npy");
}

}  // namespace

TEST_P(EveryBackend, OwnFunctionsMapAndReduceAFile) {
  const Shape shape{37, 301};
  const std::vector<float> values = uneven_values<float>(element_count(shape), 3);
  const Array stored = Array::open(folder_.write_npy("a.npy", shape, ElementType::f32, values));
  const Array mapped = product_plus_one(stored, Array::indices(shape, 1));
  std::vector<float> expected = values;
  for (size_t i = 0; i < values.size(); ++i) expected[i] = values[i] * static_cast<float>(i % 301) + 1;

  const Options options = on_backend(GetParam());
  const Summary job =
      with_least_ram(options, [&](const Options& least) { return mapped.save(folder_ / "b.h5", least); });
  EXPECT_EQ(job.text("device"), on_gpu() ? "cuda:0" : "cpu");
  EXPECT_EQ(read_array(folder_ / "b.h5"), std::vector<double>(expected.begin(), expected.end()));
  EXPECT_EQ(sum_of(mapped).value(options), std::accumulate(expected.begin(), expected.end(), 0.0));
  EXPECT_EQ(greatest_of(Array::compute("a - 200", {{"a", stored}})).value(options),
            *std::max_element(values.begin(), values.end()) - 200);
}

TEST_P(EveryBackend, OwnKernelsFindValuesThatWereReadInPlace) {
  const Shape shape{128, 600};
  const std::vector<float> values = uneven_values<float>(element_count(shape), 3);
  const Array stored = Array::open(folder_.write_npy("a.npy", shape, ElementType::f32, values));
  const Options options = on_backend(GetParam()).set("tile", "1M");
  std::vector<float> found;
  product_plus_one(stored, stored).read(found, options);
  std::vector<float> expected = values;
  for (float& value : expected) value = value * value + 1;
  EXPECT_EQ(found, expected);

  const Steps steps{1, Boundary::periodic};
  const auto [first, second] = stir(stored, stored, steps);
  Array::compute("a - 3 * b", {{"a", first}, {"b", second}}).read(found, options);
  EXPECT_EQ(found, stirred(shape, values, values, steps));
}

TEST_P(EveryBackend, OwnStencilsAgreeWithPlainLoops) {
  const Options options = on_backend(GetParam());
  check_stirring<float>({23, 600}, {5, Boundary::periodic}, options);
  check_stirring<double>({11, 5, 19}, {4, Boundary::wall}, options);
  check_stirring<float>({3, 2}, {0, Boundary::wall}, options);
}

TEST_P(EveryBackend, OwnStencilsKnowTheirPlaceAndTimeAndGiveFrames) {
  for (const Shape& shape : {Shape{40, 70}, Shape{9, 4, 5}}) {
    const int64_t rows = shape.size() == 3 ? shape[1] : 1;
    const GridAxis planes{shape[0], Boundary::wall};
    const GridAxis columns{shape.back(), Boundary::periodic};
    const std::vector<float> first = uneven_values<float>(element_count(shape), 3);
    const std::vector<float> fixed = uneven_values<float>(element_count(shape), 5);
    std::vector<float> expected = first;
    std::vector<float> now = first;
    for (int step = 0; step < 5; ++step) {
      const std::vector<float> before = now;
      for (int64_t cell = 0; cell < std::ssize(now); ++cell) {
        const int64_t line = cell / columns.cells;
        const int64_t column = cell % columns.cells;
        const int64_t place = line / rows * 100 + (rows > 1 ? line % rows : column) * 10 + column;
        now[cell] = before[(planes.resolve(line / rows + 1).index * rows + line % rows) * columns.cells + column] +
                    (fixed[line * columns.cells + columns.resolve(column - 1).index] + place * (3 + 0.5F * step));
      }
      if (step % 2 == 1 || step == 4) expected.insert(expected.end(), now.begin(), now.end());
    }
    const Steps steps{.count = 5, .boundaries = {Boundary::wall}, .every = 2, .dt = 0.5, .start = 3};
    const Array frames = force(Array::borrow(first.data(), shape), Array::borrow(fixed.data(), shape), steps);
    save({{"a", frames}, {"b", frames}}, folder_ / "out.nc",
         on_backend(GetParam()).set("tile", "4K").set("force", true));
    EXPECT_EQ(read_array(folder_ / "out.nc:b"), std::vector<double>(expected.begin(), expected.end()));
    EXPECT_EQ(read_array(folder_ / "out.nc:time"), (std::vector<double>{3, 4, 5, 5.5}));
  }
}

TEST_P(EveryBackend, AShiftBeyondTheReachIsAnError) {
  const Array field = Array::indices({6, 5});
  const auto run = [&] { force(field, field, {.count = 50}, 1, 40).save(folder_ / "out.npy", on_backend(GetParam())); };
  EXPECT_TRUE(contains(message_of<InputError>(run), "at the cell (2, 0) the rule read beyond its reach of 1"));
  EXPECT_TRUE(folder_.names().empty());
}

TEST_P(EveryBackend, OwnStencilsResumeOnlyAsThemselves) {
  const Array field = product_plus_one(Array::indices({60, 50}), Array::indices({60, 50}, 1));
  const auto run = [&](float rate, const Options& more) {
    Options options = on_backend(GetParam()).set("tile", "4K");
    for (const auto& [name, value] : more.entries()) options.set(name, value);
    force(field, field, {.count = 24, .every = 5}, rate).save(folder_ / "out.npy", options);
  };
  run(1, {});
  const std::string whole = read_file(folder_ / "out.npy");
  std::filesystem::remove(folder_ / "out.npy");
  for (int stop = 0; stop < 2; ++stop) EXPECT_THROW(run(1, {{"resume", true}, {"max-time", "0.000001s"}}), Suspended);
  EXPECT_TRUE(contains(message_of<InputError>([&] { run(2, {{"resume", true}}); }), "the members of rule 2 was"));
  run(1, {{"resume", true}, {"ram", "20M"}});
  EXPECT_EQ(read_file(folder_ / "out.npy"), whole);
  EXPECT_EQ(folder_.names().size(), 1);
}

TEST_P(EveryBackend, OwnTasksSpillWhatDoesNotFit) {
  constexpr int64_t kBands = 40;
  constexpr int64_t kBand = 4 * 1024;
  const std::vector<int32_t> values = uneven_values<int32_t>(kBands * kBand, 3);
  std::vector<float> expected;
  for (int64_t band = kBands - 1; band > 0; --band) {
    for (int64_t i = band * kBand; i < (band + 1) * kBand; ++i)
      expected.push_back(2.0F * (values[i] + values[i - kBand]));
  }
  std::vector<float> found;
  const Summary job = with_least_ram(on_backend(GetParam()), [&](const Options& least) {
    return add_bands_backwards(Array::borrow(values.data(), {4 * kBands, kBand / 4}), 4, found, least);
  });
  EXPECT_EQ(found, expected);
  EXPECT_TRUE(on_gpu() || job.number("memory.disk_written") > 0.5 * kBands * kBand * sizeof(float));
}

TEST_P(EveryBackend, AnOwnActivationTrainsAsTheBuiltInOneDoes) {
  const Options options = three_classes(folder_, on_backend(GetParam()));
  const auto weights = [&](const CustomModel& model, const std::string& out) {
    Trainer trainer(model, Options(options).set("out", folder_ / out).set("batch", 100));
    const double first = trainer.train_epoch(0.01).value().loss;
    EXPECT_LT(trainer.train_epoch(0.02).value().loss, first);
    EXPECT_EQ(trainer.finish().number("result.steps"), 4);
    return read_file(folder_ / out + "/model.safetensors");
  };
  EXPECT_EQ(weights(residual_model(own_relu), "own"), weights(residual_model(&Net::relu), "built-in"));
  EXPECT_EQ(predict(residual_model(own_relu), folder_ / "own", options).number("result.loss"),
            predict(residual_model(&Net::relu), folder_ / "built-in", options).number("result.loss"));
}

TEST_P(EveryBackend, KernelsThatNvccDidNotCompileTakeTheCpu) {
  const Array halves = map([](double index) { return index / 2; }, Array::indices({4}));
  std::vector<double> found;
  EXPECT_EQ(halves.read(found, {{"quiet", true}}).text("device"), "cpu");
  EXPECT_EQ(found, (std::vector{0.0, 0.5, 1.0, 1.5}));
  if (!on_gpu()) return;
  EXPECT_TRUE(
      contains(message_of<Error>([&] { halves.read(found, on_backend(GetParam())); }), "compile them with nvcc"));
}

TEST(Trainer, GivesTheWeightsOfTheCommandAndResumesToThem) {
  const TemporaryFolder folder;
  const Options options = three_classes(folder, on_backend(Placement::host)).set("epochs", 3).set("val-split", 0.2);
  const CustomModel model{
      [](Net& net, const Tensor& x) { return net.linear("2", net.relu(net.linear("0", x, 8)), net.outputs()); }};
  run("train",
      Options(options).set("model", "linear 8, relu, linear 3").set("lr", 0.01).set("out", folder / "command"));

  const Options resuming = Options(options).set("out", folder / "own").set("resume", true);
  Trainer first(model, resuming);
  EXPECT_TRUE(first.train_epoch(0.01).value().val_accuracy);
  first.finish();
  Trainer second(model, resuming);
  EXPECT_EQ(second.train_epoch(0.01).value().number, 2);
  EXPECT_EQ(second.train_epoch(0.01).value().number, 3);
  EXPECT_FALSE(second.train_epoch(0.01));
  second.finish();
  EXPECT_EQ(read_file(folder / "own/model.safetensors"), read_file(folder / "command/model.safetensors"));
  EXPECT_TRUE(is_refused(folder, "predict @own --x @x.npy", {"defined in a C++ program"}));

  Trainer(model, Options(options).set("out", folder / "abandoned")).train_epoch(0.01);
  EXPECT_FALSE(std::filesystem::exists(folder / "abandoned/model.safetensors"));
}

TEST(Trainer, TrainsConvolutions) {
  std::vector<float> images = uneven_values<float>(64 * 36, 3);
  std::vector<int64_t> labels(64);
  for (size_t i = 0; i < images.size(); ++i)
    images[i] = images[i] / 100 + static_cast<float>(labels[i / 36] = i / 36 % 2);
  const auto forward = [](Net& net, const Tensor& x) {
    const Tensor maps = net.max_pool(net.gelu(net.batch_norm("norm", net.convolution("conv", x, 4, 3, 1, 1))), 2);
    return net.linear("out", net.dropout(net.flatten(maps), 0.1), net.outputs());
  };
  Trainer trainer({forward, true}, on_backend(Placement::host)
                                       .set("x", Array::borrow(images.data(), {64, 6, 6}))
                                       .set("y", Array::borrow(labels.data(), {64}))
                                       .set("batch", 16));
  while (trainer.train_epoch(0.02)) {
  }
  EXPECT_EQ(trainer.finish().number("result.epochs.9.accuracy"), 1);
}

TEST(Library, NamesTheCauseOfEachMistake) {
  const TemporaryFolder folder;
  const Options quiet = on_backend(Placement::host);
  const Options data = three_classes(folder, quiet);
  const Array plane = Array::indices({4, 4});
  const auto train = [&](const std::function<Tensor(Net&, Tensor)>& forward) { Trainer({forward}, data); };
  std::optional<Buffer<float>> stale;
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { run("trian"); }, "did you mean 'train'"},
      {[&] {
         run("train", {{"epoch", 3}});
       },
       "did you mean 'epochs'"},
      {[&] { run("simulate"); }, "needs the option 'case'"},
      {[&] {
         run("train", {{"lr", plane}});
       },
       "takes no array"},
      {[&] { run("doctor").number("result.cpus"); }, "in place of 'cpus' it has cpu"},
      {[&] {
         Array::open(folder / "x.npy").save(folder / "x.npy", {{"force", true}});
       },
       "is an input of this job"},
      {[&] { plane.value(); }, "is not one value"},
      {[&] { product_plus_one(plane, Array::indices({4})); }, "(4, 4) and (4)"},
      {[&] { stir(Array::indices({4}), Array::indices({4}), {}); }, "two or three axes"},
      {[&] { run_tasks([](Tasks& tasks) { tasks.on_host([](const int*) {}, tasks.buffer<int>(1).read()); }); },
       "no earlier task has written"},
      {[&] { run_tasks([&](Tasks& tasks) { tasks.load<float>(plane, 0, 1); }); }, "add it to the inputs"},
      {[&] { run_tasks([&](Tasks& tasks) { tasks.load<float>(plane, 3, 2); }, {plane}); }, "no 2 rows from row 3"},
      {[&] {
         const auto program = [&](Tasks& tasks) {
           if (!stale) stale = tasks.buffer<float>(1);
           tasks.on_host([](float*) {}, stale->write());
         };
         run_tasks(program, {}, quiet);
       },
       "from another call"},
      {[&] { train([](Net& net, const Tensor& x) { return net.linear("a", net.linear("a", x, 4), 3); }); },
       "second layer 'a'"},
      {[&] { train([](Net& net, const Tensor& x) { return net.add(x, net.linear("a", x, 3)); }); }, "one shape"},
      {[&] { train([](Net& net, const Tensor& x) { return net.relu(x), net.linear("a", x, 3); }); }, "does not use"},
      {[&] { train([](Net& net, const Tensor& x) { return net.convolution("a", x, 3, 3); }); },
       "at 'a': it needs images"}};
  for (const auto& [mistake, cause] : cases) EXPECT_TRUE(contains(message_of<InputError>(mistake), cause));
}

}  // namespace spillway::test
