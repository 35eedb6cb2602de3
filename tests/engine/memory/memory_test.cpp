#include <gtest/gtest.h>

#include <map>

#include "engine/core/error.h"
#include "engine/core/units.h"
#include "engine/system/cgroup.h"
#include "engine/system/machine.h"
#include "engine/system/output.h"
#include "tests/support/files.h"

namespace spillway::test {

TEST(Budget, CountsThePeakAndRefusesMore) {
  Budget budget(100, "ram");
  {
    const Reservation held(budget, 70, "one");
    EXPECT_TRUE(contains(message_of<InputError>([&] { Reservation(budget, 31, "another"); }), "ram="));
    EXPECT_EQ(budget.available(), 30);
  }
  EXPECT_EQ(budget.available(), 100);
  EXPECT_EQ(budget.peak(), 70);
}

TEST(Files, ScratchHasNoNameAndReadsAnyRange) {
  const TemporaryFolder folder;
  Traffic traffic;
  const std::shared_ptr<File> file = File::create_scratch(folder.path(), traffic);
  std::vector<std::byte> written(50001);
  for (size_t i = 0; i < written.size(); ++i) written[i] = static_cast<std::byte>(i % 251);
  file->write(0, written);
  EXPECT_TRUE(folder.names().empty());

  const Mapping bounce(2 * kPageBytes);
  std::vector<std::byte> read(written.size() - 123);
  file->read_bulk(123, read, bounce.bytes());
  EXPECT_TRUE(std::equal(read.begin(), read.end(), written.begin() + 123));
  EXPECT_THROW(file->read_bulk(124, read, bounce.bytes()), Error);
}

TEST(Files, AResultAppearsWholeOrNotAtAll) {
  const TemporaryFolder folder;
  Traffic traffic;
  folder.write("kept", "old");
  OutputFile(folder / "kept", traffic).append("abandoned");
  OutputFolder(folder / "run", traffic).add("weights").append("abandoned");
  EXPECT_EQ(folder.names(), std::vector<std::string>{"kept"});
  EXPECT_EQ(read_file(folder / "kept"), "old");

  OutputFolder result(folder / "deep/run", traffic);
  result.add("weights").append("new");
  EXPECT_FALSE(std::filesystem::exists(folder / "deep"));
  result.commit();
  EXPECT_EQ(read_file(folder / "deep/run/weights"), "new");
}

TEST(Files, AResultGivesWayToAFileThatAppears) {
  const TemporaryFolder folder;
  Traffic traffic;
  OutputFile result(folder / "a.csv", traffic);
  result.append("ours");
  folder.write("a.csv", "theirs");
  folder.write("a-new.csv", "theirs too");
  EXPECT_THROW(result.commit(), OutputTaken);
  EXPECT_EQ(read_file(folder / "a.csv"), "theirs");
  EXPECT_EQ(read_file(folder / "a-new.csv"), "theirs too");
  EXPECT_EQ(read_file(folder / "a-new2.csv"), "ours");
}

TEST(Files, AResultThatGoesOnGrowingLeavesItsSuccessorAlone) {
  const TemporaryFolder folder;
  Traffic traffic;
  OutputFile result(folder / "a.csv", traffic);
  result.append("ours");
  const auto growing = result.commit_and_keep_open();
  std::filesystem::rename(folder / "a.csv", folder / "moved.csv");
  folder.write("a.csv", "theirs");
  growing->write(growing->size(), std::as_bytes(std::span(std::string_view(" grows"))));
  EXPECT_EQ(read_file(folder / "a.csv"), "theirs");
  EXPECT_EQ(read_file(folder / "moved.csv"), "ours grows");
}

TEST(Files, AFolderRetiresFilesOnlyWhenItIsCommitted) {
  const TemporaryFolder folder;
  Traffic traffic;
  for (const char* name : {"weights", "stale", "notes"}) folder.write(name, "old");
  OutputFolder(folder.path(), traffic).retire("stale");
  EXPECT_EQ(read_file(folder / "stale"), "old");

  OutputFolder result(folder.path(), traffic);
  folder.write("metrics", "so far");
  result.add("weights").append("new");
  for (const char* name : {"weights", "stale", "absent"}) result.retire(name);
  result.commit();
  EXPECT_EQ(folder.names(), (std::vector<std::string>{"metrics", "notes", "weights"}));
  EXPECT_EQ(read_file(folder / "metrics"), "so far");
  EXPECT_EQ(read_file(folder / "weights"), "new");
}

TEST(Machine, AParentCgroupBindsItsChildrenInVersion2) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("proc/self/mountinfo", "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/jobs/memory.max", "1000\n");
  root.write("sys/fs/cgroup/jobs/memory.current", "400\n");
  root.write("sys/fs/cgroup/jobs/memory.stat", "anon 100\ninactive_file 200\nactive_file 100\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "150000 100000\n");
  EXPECT_EQ(cgroup_memory_left(root.path()), 900);
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 1.5);
}

TEST(Machine, AContainerMountsItsOwnGroupInVersion1) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
  root.write("proc/self/mountinfo",
             "30 20 0:26 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
             "31 20 0:27 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_memory_left(root.path()), 4000);
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
}

TEST(Machine, SlurmAndWslAreRecognised) {
  const TemporaryFolder root;
  root.write("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n");
  root.write("proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n");
  std::map<std::string, std::string> variables{
      {"SLURM_MEM_PER_CPU", "128"}, {"SLURM_CPUS_ON_NODE", "4"}, {"SLURM_CPUS_PER_TASK", "1"}};
  const Machine machine = examine_machine({root.path(), [&](const char* name) { return variables[name]; }});
  EXPECT_EQ(machine.usable_memory(), 512 * kMiB);
  EXPECT_EQ(machine.default_ram_budget(), 384 * kMiB);
  EXPECT_EQ(machine.threads, 1);
  EXPECT_TRUE(machine.wsl);
}

}  // namespace spillway::test
