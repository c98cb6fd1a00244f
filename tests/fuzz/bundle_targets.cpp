#include "tests/fuzz/bundle_targets.h"

#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "tests/support/exercise.h"

#include <filesystem>
#include <map>

namespace ckptview::fuzz {

namespace {

constexpr std::string_view kFileEnd = "\n--next file--\n";

class FileInMemory final : public StoredFile {
public:
    FileInMemory(std::string path, std::string_view bytes)
        : m_path(std::move(path))
        , m_identity{.sizeBytes = bytes.size()}
        , m_bytes(memorySource(std::string(bytes)))
    {
    }

    std::uint64_t size() const override { return m_identity.sizeBytes; }
    const std::string& path() const override { return m_path; }
    const FileIdentity& identity() const override { return m_identity; }
    void verifyUnchanged() const override { }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_bytes->read(offset, out);
    }

    std::string m_path;
    FileIdentity m_identity;
    SourcePtr m_bytes;
};

class StoreInMemory final : public Store {
public:
    explicit StoreInMemory(std::string_view bytes)
    {
        for (auto end = bytes.find(kFileEnd); end != std::string_view::npos; end = bytes.find(kFileEnd)) {
            const auto name = bytes.substr(0, bytes.find('\n'));
            const auto path = "/input/" + std::string(name);
            if (name.size() < end && !contains(path + "/", "//") && !contains(path + "/", "./")
                && !contains(path, {"\0", 1})) {
                m_files[path] =
                    std::make_shared<FileInMemory>(path, bytes.substr(0, end).substr(name.size() + 1));
            }
            bytes.remove_prefix(end + kFileEnd.size());
        }
    }

    std::optional<Entry> stat(const std::string& path) const override
    {
        if (m_files.contains(path)) {
            return Entry{.name = fileNameOf(path), .version = m_files.at(path)->identity()};
        }
        const auto inner = m_files.lower_bound(path + "/");
        return inner != m_files.end() && inner->first.starts_with(path + "/")
            ? std::optional(Entry{fileNameOf(path), Entry::Type::Folder})
            : std::nullopt;
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        std::map<std::string, Entry, decltype(&naturalLess)> byName(&naturalLess);
        for (const auto& [path, file] : m_files) {
            if (const auto entry = path.starts_with(folder + "/")
                    ? stat(path.substr(0, path.find('/', folder.size() + 1)))
                    : std::nullopt) {
                byName[entry->name] = *entry;
            }
        }
        std::vector<Entry> entries;
        std::ranges::transform(
            byName, std::back_inserter(entries), [](const auto& each) { return each.second; });
        return entries;
    }

    FilePtr open(const std::string& path) const override
    {
        if (!m_files.contains(path)) {
            throw Error(ErrorKind::Missing, {}, "no such file");
        }
        return m_files.at(path);
    }

private:
    std::map<std::string, FilePtr> m_files;
};

std::vector<std::string> foldersAsSeeds(std::initializer_list<const char*> names)
{
    namespace fs = std::filesystem;
    std::vector<std::string> seeds;
    for (const auto* name : names) {
        const auto folder = fs::path(CKPTVIEW_SOURCE_DIR "/tests/fixtures/files") / name;
        auto& seed = seeds.emplace_back();
        for (const auto& entry : fs::recursive_directory_iterator(folder)) {
            if (entry.is_regular_file()) {
                seed.append(entry.path().lexically_relative(folder).string())
                    .append("\n")
                    .append(FileSource::open(entry.path())->whole())
                    .append(kFileEnd);
            }
        }
    }
    return seeds;
}

} // namespace

void openFolderOfFiles(const SourcePtr& bytes)
{
    test::exercise(openCheckpoint(Location{std::make_shared<StoreInMemory>(bytes->whole()), "/input"}));
}

std::vector<std::string> tensorFlowSeeds()
{
    return foldersAsSeeds({"tensorflow/by_name", "tensorflow/keras", "tensorflow/run",
        "tensorflow/saved_model", "tensorflow/split", "tensorflow/types"});
}

std::vector<std::string> orbaxSeeds()
{
    return foldersAsSeeds({"jax/codecs", "jax/deep", "jax/files", "jax/raw", "jax/run/2", "jax/zarr3_files",
        "old_jax/described", "old_jax/mixed"});
}

} // namespace ckptview::fuzz
