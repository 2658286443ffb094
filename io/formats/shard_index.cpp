#include "formats/shard_index.hpp"

#include <algorithm>
#include <filesystem>

#include "errors.hpp"
#include "formats/json.hpp"

namespace tenon::io {
namespace {

class IndexParser final : public JsonVisitor {
 public:
  using Visit = std::function<void(std::string_view, const std::string&)>;

  IndexParser(const std::string& label, const Visit& visit) : label_(label), visit_(visit) {}

  bool has_map() const { return has_map_; }

 private:
  void start_object() override {
    if (depth > 1) other();
  }

  void key(std::string_view text) override {
    if (depth == 1) {
      in_map_ = text == "weight_map";
      if (in_map_ && std::exchange(has_map_, true)) fail(label_, "weight_map is listed twice");
    } else if (in_map_) {
      tensor_ = text;
    }
  }

  void string(std::string& text) override {
    if (!in_map_ || depth != 2) return other();
    if (shard_.empty() || text != spelled_) {
      shard_ = checked(text);
      spelled_ = text;
    }
    visit_(tensor_, shard_);
  }

  void other() override {
    if (!in_map_) return;
    if (depth == 1) fail(label_, "weight_map must be an object");
    fail(label_, "the shard of tensor {} must be a file name", quote(tensor_));
  }

  /// Refuses every "..", since even "link/../x" may lead anywhere.
  std::string checked(const std::string& text) {
    if (text.empty() || text.size() > 4096 || text.find('\0') != std::string::npos) other();
    const std::filesystem::path path = path_of(text);
    if (path.has_root_path() || std::find(path.begin(), path.end(), "..") != path.end()) {
      fail(label_, "the shard of tensor {} is {}, which leaves the index's folder", quote(tensor_),
           quote(text));
    }
    return path_text(path.lexically_normal());
  }

  const std::string& label_;
  const Visit& visit_;
  bool in_map_ = false;
  bool has_map_ = false;
  std::string tensor_;
  std::string spelled_;  // The last shard, as the index gave it.
  std::string shard_;
};

}  // namespace

void parse_shard_index(const Source& source, const IndexParser::Visit& visit) {
  if (source.size() > max_json_bytes) {
    fail(source.label(), "has {} bytes, over the limit of 100 MB for an index", source.size());
  }
  IndexParser parser(source.label(), visit);
  parse_json(source, 0, source.size(), "index", parser);
  if (!parser.has_map()) fail(source.label(), "is JSON text with no weight_map, so no shard index");
}

std::set<std::string> shards_of(const Source& index) {
  std::set<std::string> shards;
  parse_shard_index(index,
                    [&](std::string_view, const std::string& shard) { shards.insert(shard); });
  return shards;
}

}  // namespace tenon::io
