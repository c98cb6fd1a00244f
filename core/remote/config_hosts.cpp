#include "core/remote/config_hosts.h"

#include "core/io/error.h"
#include "core/io/file_system.h"
#include "core/io/text.h"
#include "core/remote/address.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

/// A line's keyword and arguments. Quotes keep spaces, and "=" may follow the keyword.
std::vector<std::string> wordsOfConfigLine(std::string_view line)
{
    std::vector<std::string> words;
    bool isInWord = false;
    char quote = 0;
    for (const char c : line) {
        if (quote == 0 && (c == ' ' || c == '\t' || c == '\r' || (c == '=' && words.size() == 1))) {
            isInWord = false;
            continue;
        }
        if (!isInWord && c == '#') {
            break;
        }
        if (!std::exchange(isInWord, true)) {
            words.emplace_back();
        }
        if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
            quote = quote == 0 ? c : '\0';
        } else {
            words.back() += c;
        }
    }
    return words;
}

/// What an absolute path with wildcards may stand for, in ssh's order.
std::vector<std::string> pathsOfPattern(const std::string& pattern)
{
    if (pattern.find_first_of("*?[") == std::string::npos) {
        return {pattern};
    }
    std::vector<std::string> paths;
    const auto wanted = fileNameOf(pattern);
    for (const auto& folder : pathsOfPattern(folderOf(pattern))) {
        for (const auto& name : isFolder(folder) ? listFolder(folder) : std::vector<std::string>()) {
            if (matchesGlob(wanted, name) && (!name.starts_with('.') || wanted.starts_with('.'))) {
                paths.push_back(joinPath(folder, name));
            }
        }
    }
    std::ranges::sort(paths);
    return paths;
}

/// No pattern, and nothing that would mean something else in an address or to ssh.
bool isOfferedHost(std::string_view name)
{
    return !name.empty() && !name.starts_with('-') && std::ranges::all_of(name, [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("._-", {&c, 1});
    });
}

struct SshConfigReader {
    std::string folder;
    std::vector<std::string> hosts;
    std::set<std::string> seenFiles;

    void include(const std::string& name, int depth)
    {
        constexpr int kDeepestInclude = 16;
        try {
            for (const auto& path :
                pathsOfPattern(name.starts_with("~/") ? joinPath(folderOf(folder), name.substr(2))
                                                      : joinPath(folder, name))) {
                if (depth <= kDeepestInclude && seenFiles.insert(absolutePath(path)).second) {
                    read(userFileText(path), depth);
                }
            }
        } catch (const Error&) {
            // Ignored: ssh says what is wrong with its config when a host is opened.
        }
    }

    void read(const std::string& text, int depth)
    {
        for (const auto line : split(text, '\n')) {
            const auto words = wordsOfConfigLine(line);
            for (std::size_t at = 1; at < words.size(); ++at) {
                if (const auto keyword = lowered(words.front()); keyword == "include") {
                    include(words[at], depth + 1);
                } else if (keyword == "host" && isOfferedHost(words[at])
                    && std::ranges::find(hosts, words[at]) == hosts.end()) {
                    hosts.push_back(words[at]);
                }
            }
        }
    }
};

} // namespace

std::vector<std::string> hostsOfSshConfig(const std::string& folder)
{
    SshConfigReader reader{absolutePath(folder)};
    reader.include("config", 0);
    return reader.hosts;
}

} // namespace ckptview
