#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/store.h"

#include <sys/stat.h>

#include <cerrno>

namespace ckptview {
namespace {

class LocalDisk final : public Store {
public:
    std::optional<Entry> stat(const std::string& path) const override
    {
        struct stat status{};
        if (::lstat(path.c_str(), &status) != 0) {
            if (errno == ENOMEM) {
                throwSystemError("cannot examine " + path);
            }
            return std::nullopt;
        }
        Entry entry{fileNameOf(path), Entry::Type::BrokenLink, S_ISLNK(status.st_mode)};
        if (!entry.isLink || ::stat(path.c_str(), &status) == 0) {
            entry.type = S_ISREG(status.st_mode) ? Entry::Type::File
                : S_ISDIR(status.st_mode)        ? Entry::Type::Folder
                                                 : Entry::Type::Device;
            entry.version = identityFrom(status);
        }
        return entry;
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        std::vector<Entry> entries;
        for (const auto& name : listFolder(folder)) {
            throwIfCancelled();
            // A trainer may delete an old checkpoint between the two calls.
            if (auto entry = stat(joinPath(folder, name))) {
                entries.push_back(std::move(*entry));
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
