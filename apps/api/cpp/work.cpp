#include "apps/api/cpp/work.h"

#include <iostream>

#include "apps/api/cpp/given_options.h"
#include "engine/core/refusal.h"

namespace spillway {

BlockedSignals::BlockedSignals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_BLOCK, &signals, &before_);
}

BlockedSignals::~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

Summary make_summary(io::Json tree, std::shared_ptr<sys::File> answers) {
  std::string text = spell_for_program(io::json_text(tree)) + "\n";
  return Summary(
      std::make_shared<detail::SummaryTree>(detail::SummaryTree{std::move(tree), std::move(text), std::move(answers)}));
}

Work command_work(const std::string& command, const Options& options) {
  return [command, options](jobs::Listener& listener, const StopFlag& stop) {
    if (command == "run") refuse("a job file starts processes of its own; run it with 'spillway run'");
    const std::unique_ptr<jobs::Request> request = jobs::job_kind(command).make_request();
    if (auto* const prediction = dynamic_cast<jobs::RequestFor<jobs::PredictOptions>*>(request.get()))
      request->table.flag("keep-answers", prediction->options.keeps_answers, "For spillway_job_answers");
    apply_options(command, options, request->table, listener, stop);
    const jobs::JobResult result = request->run(listener, stop);
    const auto* const prediction = std::get_if<jobs::PredictResult>(&result);
    return make_summary(jobs::summary_json(command, result, request->common()),
                        prediction ? prediction->answers : nullptr);
  };
}

void StandardErrorListener::on_note(const std::string& text) {
  std::cerr << spell_for_program(text) + "\n" << std::flush;
}

Summary perform(const Work& work) {
  StandardErrorListener listener;
  return start_apart([&] { return work(listener, StopFlag()); }).get();
}

}  // namespace spillway
