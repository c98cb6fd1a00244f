#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/store.h"
#include "core/io/system.h"

#include <cerrno>

namespace ckptview {
namespace {

class LocalDisk final : public Store {
public:
    std::optional<Entry> stat(const std::string& path) const override
    {
        auto status = os::statusOfLink(path);
        if (!status) {
            if (errno == ENOMEM) {
                throwSystemError("cannot examine " + path);
            }
            return std::nullopt;
        }
        const bool isLink = status->type == Entry::Type::BrokenLink;
        if (isLink) {
            status = os::statusOf(path).value_or(os::Status{Entry::Type::BrokenLink, {}});
        }
        return Entry{fileNameOf(path), status->type, isLink, status->identity};
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        std::vector<Entry> entries;
        for (const auto& name : listFolder(folder)) {
            throwIfCancelled();
            // A trainer may delete an old checkpoint between the two calls.
            if (auto entry = stat(joinPath(folder, name))) {
                entries.push_back(std::move(*entry));
            } else if (os::kIsWindows && errno != ENOENT) {
                // Windows keeps some files, such as its page file, even from being asked about.
                entries.push_back({name, Entry::Type::Device});
            } else if (errno != ENOENT) {
                throwSystemError("cannot list " + folder);
            }
        }
        return entries;
    }

    FilePtr open(const std::string& path) const override { return FileSource::open(path); }
};

} // namespace

const StorePtr& localDisk()
{
    static const StorePtr disk = std::make_shared<LocalDisk>();
    return disk;
}

} // namespace ckptview
