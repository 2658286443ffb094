#include "sandbox.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

void check(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::runtime_error("could not " + action);
}

std::vector<char*> c_strings(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

std::string run(Words arguments, Words environment, const std::string& folder) {
  std::array<int, 2> ends{};
  check(pipe(ends.data()) == 0, "make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0].c_str(), &actions, nullptr,
                                c_strings(arguments).data(), c_strings(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::string output;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(ends[0], chunk.data(), chunk.size())) > 0;) {
    output.append(chunk.data(), count);
  }
  close(ends[0]);

  int status = 0;
  check(error == 0 && waitpid(child, &status, 0) == child, "run " + arguments[0]);
  if (WIFSIGNALED(status)) return output + "signal " + std::to_string(WTERMSIG(status)) + "\n";
  return status == 0 ? output : output + "status " + std::to_string(WEXITSTATUS(status)) + "\n";
}

}  // namespace

void Sandbox::add_toys(const std::string& folder, const Words& toys) const {
  for (const std::string& toy : toys) {
    const std::string file = "libtenon-" + toy + ".so";
    write(fs::path(folder) / file, toy_file(file));
  }
}

std::string Sandbox::probe(const Words& steps, const Words& variables) const {
  Words arguments{PROBE};
  arguments.insert(arguments.end(), steps.begin(), steps.end());
  Words environment = variables;
  // Or a real GPU would change the answers.
  environment.insert(environment.end(), {"CUDA_VISIBLE_DEVICES=-1", "HIP_VISIBLE_DEVICES=-1"});
  environment.emplace_back("HIP_VISIBLE_DEVICES=-1");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("TENON_")) environment.emplace_back(*entry);
  }
  std::string output = run(arguments, environment, root());
  replace_all(output, root(), "~");
  replace_all(output, fs::canonical(CPU_PLUGIN).parent_path(), "BUNDLED");
  return output;
}

std::string toy_file(const std::string& name) { return Folder::read_file(fs::path(TOYS) / name); }

}  // namespace tenon::test
