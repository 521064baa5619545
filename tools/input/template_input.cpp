#include "tools/input/template_input.hpp"

#include <algorithm>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

constexpr std::uint64_t kDefaultBlock = 1U << 20U;
constexpr std::uint64_t kLargestBlock = 512U << 20U;

Result<std::uint64_t> parse_block(std::string_view text) {
  const std::uint64_t size = RF_TRY(parse_size(text));
  if (size == 0 || size > kLargestBlock) return bad_input("give a size from 1 to 512M");
  return size;
}

Result<std::string> parse_shell(const std::string& text) {
  if (text.empty() || text.starts_with('-') || text.find(' ') != std::string::npos)
    return bad_input(quote(text) + " is not a shell's name or path; give one, as in --shell bash");
  return text;
}

}  // namespace

Flag TemplateInput::shell_flag() {
  return parsed_flag(
      "shell", 0, "SHELL",
      "the shell for shell lines, such as bash; a template's words then become a shell line too",
      shell, parse_shell);
}

std::vector<Flag> TemplateInput::flags() {
  const auto set_sheet = [this](const Words& values) -> Status {
    if (values[0].empty() || !std::exchange(sheet_, values[0]).empty())
      return bad_input("name one sheet");
    return Ok{};
  };
  const auto set_header = [this](bool value) {
    return [this, value](const Words& /*values*/) -> Status {
      has_header_ = value;
      return Ok{};
    };
  };
  return {{"sheet", 0, "FILE",
           "make a job of each row of a CSV or TSV file; {COLUMN} is the row's cell in that column",
           set_sheet},
          {"header", 0, "", "the sheet has a row that names its columns", set_header(true)},
          {"no-header", 0, "", "the sheet has no such row; its cells are {1}, {2} and so on",
           set_header(false)},
          parsed_flag("colsep", 0, "CHAR", "the sheet's separator, if ringfence cannot tell",
                      separator_, parse_separator),
          text_flag("shell-line", 0, "LINE",
                    "the command as a line for /bin/sh, so that it can have pipes and redirections",
                    shell_line_),
          shell_flag(),
          parsed_flag("max-args", 'n', "N", "give each job N items", most_items_, parse_whole),
          switch_flag("xargs", 'X', "give each job as many items as fit on its command line",
                      fills_commands_),
          text_flag("replace", 'I', "TEXT", "use TEXT as the placeholder, and leave braces alone",
                    item_text_),
          switch_flag("no-append", 0, "do not append the item to a command that has no placeholder",
                      never_appends_),
          switch_flag("null", '0', "items end in NUL, not in a newline", null_ends_items_)};
}

std::vector<Flag> TemplateInput::pipe_flags() {
  return {switch_flag("pipe", 0, "cut stdin at line ends, and give each job a block as its stdin",
                      is_piped_),
          parsed_flag("block", 0, "SIZE",
                      "the size of each block of --pipe (default: 1M); -n N gives N lines instead",
                      block_, parse_block)};
}

Status TemplateInput::check_unused(const Arguments& arguments) const {
  for (const Words& option : arguments.given) {
    if (is_among(option[0], "--null --max-args --xargs --replace --no-append --block"))
      return bad_input((option[0] == "--null" ? "-0" : option[0]) +
                       " is for a template's items; put -- CMD after it");
  }
  return check_options({}, {});
}

Status TemplateInput::check_options(const Words& words, const Job& defaults) const {
  const bool has_sheet = !sheet_.empty();
  if (separator_ && !has_sheet)
    return bad_input("--colsep is for --sheet FILE, whose first row names the columns");
  if (has_header_ && !has_sheet) return bad_input("--header and --no-header are for --sheet FILE");
  if (has_sheet && (most_items_ || fills_commands_ || !item_text_.empty()))
    return bad_input(
        "--sheet makes one job of each row, and names its cells in braces; drop -n, -X and -I");
  if (block_ && !is_piped_) return bad_input("--block is for --pipe");
  if (!is_piped_) return Ok{};
  if (has_sheet || fills_commands_ || most_items_ == 0U ||
      std::ranges::any_of(words, starts_a_list))
    return bad_input(
        "--pipe gives each job a part of stdin, and no item; drop the lists, --sheet, -X and -n 0");
  if (!defaults.stdin_file.empty())
    return bad_input("--pipe excludes --stdin-file; redirect ringfence's own stdin from that file");
  return Ok{};
}

Result<Job> TemplateInput::command_with(const Job& defaults) const {
  Job job = defaults;
  const Words& words = parts_.command;
  if (shell_line_.empty() == words.empty()) {
    return bad_input(words.empty()
                         ? "the template has no command; put one after -- and before any :::"
                         : "--shell-line is the command; give its items after ::: or ::::");
  }
  if (shell.empty() && shell_line_.empty()) {
    job.argv = words;
    return job;
  }
  if (!shell.empty() && !is_among(last_name(shell), "sh ash bash dash ksh mksh yash zsh")) {
    return bad_input("an item could run as code in " + quote(shell) +
                     ", which does not quote as sh does; use bash, or pass the item to a script");
  }
  job.shell = shell_line_.empty() ? join(words, " ") : shell_line_;
  return job;
}

Status TemplateInput::read_sheet(const Job& defaults) {
  Sheet::Hints hints{separator_};
  const Job pattern = RF_TRY(command_with(defaults));
  const PatternSyntax any_name{.columns = Words()};
  for (const Placeholder& each : RF_TRY(JobTemplate::placeholders_of(pattern, any_name, true))) {
    if (!each.name.empty()) hints.names.push_back(each.name);
  }
  if (hints.names.empty() && !has_header_) {
    return bad_input("the command names no column, so the first row of " + quote(sheet_) +
                     " could be a job or a header; add --no-header or --header");
  }
  hints.has_header = has_header_.value_or(true);
  Sheet sheet = RF_TRY(Sheet::read(sheet_, hints));
  if (!sheet.notice.empty()) say(sheet_ + ": " + sheet.notice);
  const Words& last = sheet.columns.back();
  if (!last.empty() &&
      std::ranges::all_of(last, [](const std::string& cell) { return cell.starts_with(' '); }))
    say("each cell of the column " + quote(sheet.names.back()) +
        " starts with a space, which the jobs will get too; if that is not meant, remove the "
        "spaces from the sheet");
  parts_.lists.put_first(std::move(sheet));
  parts_.lists.files.push_back(sheet_);
  return Ok{};
}

Status TemplateInput::gather(const Words& words, const Job& defaults, std::size_t slots,
                             bool holds_stdin) {
  RF_CHECK(check_options(words, defaults));
  const auto lists = std::ranges::find_if(words, starts_a_list);
  parts_.command.assign(words.begin(), lists);
  parts_.slots = slots;
  RF_CHECK(command_with(defaults));
  const Words from_stdin{"::::", "-"};
  const bool reads_stdin = holds_stdin && lists == words.end() && sheet_.empty() && !is_piped_;
  parts_.lists = RF_TRY(
      ItemLists::from_words(reads_stdin ? std::span(from_stdin) : std::span(lists, words.end()),
                            delimiter(), blanks_for(most_items_)));
  if (parts_.lists.left_out > 0) {
    say("linked lists end with the shortest, which leaves out " +
        counted(parts_.lists.left_out, "item"));
  }
  return sheet_.empty() ? Ok{} : read_sheet(defaults);
}

Status TemplateInput::recall(const std::string& path) {
  parts_ = RF_TRY(StoredTemplate::read(path));
  parts_.lists.files = {path};
  return Ok{};
}

Status TemplateInput::prepare(const Job& defaults) {
  const ItemLists& lists = parts_.lists;
  const Job job = RF_TRY(command_with(defaults));
  TemplateStyle style{
      .syntax = {item_text_},
      .items = std::max<std::size_t>(lists.item_count(), 1) * most_items_.value_or(1),
      .appends = !never_appends_ && !is_piped_,
      .repeats_words = fills_commands_};
  style.syntax.is_beyond_sh = !shell.empty() && !is_among(last_name(shell), "ash dash");
  if (!lists.columns.empty()) style.syntax.columns = lists.columns;
  const auto in_command = RF_TRY(JobTemplate::placeholders_of(job, style.syntax, false));
  if (style.appends && in_command.empty() && style.syntax.columns && lists.groups.size() > 1) {
    return bad_input(
        "the command has both a sheet and a list, but no placeholder; say where their values go, "
        "with {" +
        lists.columns[0] + "} and {}; or add --no-append");
  }
  for (const Placeholder& each : RF_TRY(JobTemplate::placeholders_of(job, style.syntax, true))) {
    if (is_piped_ && each.part < ItemPart::seq)
      return bad_input(
          "with --pipe there is no item, only {#} and {%}; -I TEXT leaves braces alone");
  }
  pattern_ = RF_TRY(JobTemplate::make(job, std::move(style)));
  return Ok{};
}

Result<std::unique_ptr<JobSource>> TemplateInput::open(int stop_fd) const {
  if (is_piped_) {
    return open_blocks(
        *pattern_, {block_.value_or(kDefaultBlock), most_items_.value_or(0), delimiter()}, stop_fd);
  }
  return open_template(*pattern_, parts_.lists, {most_items_, fills_commands_ ? parts_.slots : 0},
                       delimiter(), stop_fd);
}

}  // namespace ringfence
