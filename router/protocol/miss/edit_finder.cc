#include "router/protocol/miss/edit_finder.h"

#include <algorithm>
#include <numeric>

namespace warmgate::router {
namespace {

using journal::Edit;

constexpr size_t kToolsCellBytes = 256;
constexpr size_t kDetailCellBytes =
    kBlockBytes / std::tuple_size_v<decltype(PromptOutline::Detail::cells)>;

uint16_t cellOf(std::string_view text, size_t index, size_t cell_bytes, const Hasher& hasher) {
  return static_cast<uint16_t>(
      hasher.of(text.substr(std::min(index * cell_bytes, text.size()), cell_bytes)).low);
}

Edit editOfTools(const ToolsOutline* now, const ToolsOutline* earlier) {
  if (now == nullptr || earlier == nullptr) {
    return {.part = Edit::Part::Tools,
            .span = static_cast<int64_t>(now != nullptr ? now->size : 0)};
  }
  const auto same = std::ranges::mismatch(now->cells, earlier->cells).in1 - now->cells.begin();
  // A changed date can have the same sum by chance, but it changes only a cell or two.
  const bool is_reordered =
      now->size == earlier->size && now->byte_sum == earlier->byte_sum &&
      std::inner_product(now->cells.begin(), now->cells.end(), earlier->cells.begin(), 0,
                         std::plus(), std::not_equal_to()) > 2;
  return {.part = Edit::Part::Tools,
          .kind = is_reordered ? Edit::Kind::Reordered : Edit::Kind::Other,
          .offset = same * static_cast<int64_t>(kToolsCellBytes),
          .span = kToolsCellBytes};
}

// Bytes and lines are those of the text as its author wrote it, without JSON's escapes.
void locate(const Prompt& prompt, size_t first_message, size_t from, size_t to, Edit& edit) {
  edit.first_line = 1;
  const auto count = [](std::string_view canonical, int64_t& bytes, int64_t& lines) {
    const std::string text = decodeText(canonical);
    bytes += std::ssize(text);
    lines += std::ranges::count(text, '\n');
  };
  for (const Piece& piece : prompt.pieces()) {
    if (piece.kind == Piece::Kind::Tools || piece.message < first_message) {
      continue;
    }
    const bool has_it = piece.end() > from;
    if (piece.kind == Piece::Kind::Text) {
      const size_t cut = has_it ? wholeCharacters(piece.text(), from - piece.start) : piece.length;
      count(piece.text().substr(0, cut), edit.offset, edit.first_line);
      edit.last_line = edit.first_line;
      const size_t end = has_it && to < piece.end()
                             ? wholeCharacters(piece.text(), to - piece.start)
                             : piece.length;
      count(piece.text().substr(cut, end - cut), edit.span, edit.last_line);
    } else if (has_it && piece.kind != Piece::Kind::MessageStart) {
      edit.offset += static_cast<int64_t>(from - piece.start);
      edit.span = static_cast<int64_t>(std::min(to, piece.end()) - from);
    }
    if (has_it) {
      edit.first_line = piece.kind == Piece::Kind::Text ? edit.first_line : 0;
      return;
    }
  }
}

} // namespace

ToolsOutline::ToolsOutline(const Request& request, const Hasher& hasher) {
  const std::string_view text = request.scan.layout.tools.in(request.body);
  size = text.size();
  byte_sum = std::accumulate(text.begin(), text.end(), uint32_t{0}, [](uint32_t sum, char byte) {
    return sum + static_cast<unsigned char>(byte);
  });
  cells.resize((size + kToolsCellBytes - 1) / kToolsCellBytes);
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = cellOf(text, i, kToolsCellBytes, hasher);
  }
}

size_t PromptOutline::bytes() const {
  constexpr size_t kOverheadBytes = 256;
  return kOverheadBytes + fingerprint->blocks().size() * sizeof(BlockHash) +
         (tools ? tools->cells.size() * sizeof(uint16_t) : 0);
}

void PromptOutline::addDetail(const Prompt& prompt, size_t position, const Hasher& hasher) {
  const std::vector<Piece>& pieces = prompt.pieces();
  const auto piece = std::ranges::find_if(
      std::ranges::upper_bound(pieces, position, {}, &Piece::end), pieces.end(), &Piece::divisible);
  if (piece == pieces.end()) {
    return;
  }
  detail.position = std::max(position, piece->start);
  const std::string_view block = piece->text().substr(detail.position - piece->start, kBlockBytes);
  for (size_t i = 0; i < detail.cells.size(); ++i) {
    detail.cells[i] = cellOf(block, i, kDetailCellBytes, hasher);
  }
}

Edit editAt(const Request& request, size_t position, size_t span) {
  const Piece& piece = request.read().pieceAt(position);
  const ScannedBody& scan = request.scan;
  Edit edit{.part =
                piece.message < scan.system_messages ? Edit::Part::System : Edit::Part::Messages};
  if (edit.part == Edit::Part::Messages && request.dialect().has_messages) {
    edit.message = piece.message - (scan.layout.has_preamble ? 1 : 0);
  }
  locate(request.read(), edit.message ? piece.message : 0, position,
         piece.divisible() ? position + span : piece.end(), edit);
  return edit;
}

Edit findEdit(const Request& request, const PromptOutline& now, const PromptOutline& earlier,
              size_t common) {
  const Prompt& prompt = request.read();
  const Piece& piece = prompt.pieceAt(common);
  if (now.fingerprint->commonBlocks(*earlier.fingerprint) == 0 ||
      (piece.kind == Piece::Kind::MessageStart && now.tool_choice != earlier.tool_choice)) {
    return {};
  }
  if (common == 0 && (now.tools || earlier.tools)) {
    return editOfTools(now.tools.get(), earlier.tools.get());
  }
  const size_t same =
      std::ranges::mismatch(now.detail.cells, earlier.detail.cells).in1 - now.detail.cells.begin();
  Edit edit = piece.divisible() && now.detail.position == common &&
                      earlier.detail.position == common && same < now.detail.cells.size()
                  ? editAt(request, std::min(common + same * kDetailCellBytes, piece.end() - 1),
                           kDetailCellBytes)
                  : editAt(request, common);
  // A new conversation about an old document is shorter too, but has kept no turns.
  if (edit.message && prompt.pieces().back().message > piece.message + 1 &&
      3 * prompt.length() < 2 * earlier.fingerprint->length()) {
    edit.kind = Edit::Kind::Compacted;
  }
  return edit;
}

} // namespace warmgate::router
