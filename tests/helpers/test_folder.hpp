#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/os/os.hpp"

namespace ringfence {

/// A folder of the test's own, for as long as it lives.
class TestFolder {
 public:
  TestFolder()
      : path_(std::filesystem::canonical(std::filesystem::temp_directory_path()) /
              "rf-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) std::abort();
  }
  TestFolder(const TestFolder&) = delete;
  TestFolder& operator=(const TestFolder&) = delete;
  ~TestFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(*this / name).parent_path());
    std::ofstream(*this / name) << text;
    return *this / name;
  }
  std::string read(const std::string& name) const { return *read_file(AT_FDCWD, *this / name); }
  std::size_t size() const { return list_folder(AT_FDCWD, path_)->size(); }

 private:
  std::string path_;
};

}  // namespace ringfence
