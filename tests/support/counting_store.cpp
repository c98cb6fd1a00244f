#include "tests/support/counting_store.h"

namespace ckptview::test {
namespace {

void countCall(const StoreCalls& calls, std::atomic<std::uint64_t>& counter)
{
    ++counter;
    calls.before();
}

class CountingFile : public StoredFile {
public:
    CountingFile(FilePtr file, StoreCalls& calls)
        : m_file(std::move(file))
        , m_calls(calls)
    {
    }

    std::uint64_t size() const override { return m_file->size(); }
    const std::string& path() const override { return m_file->path(); }
    const FileIdentity& identity() const override { return m_file->identity(); }

    void verifyUnchanged() const override
    {
        countCall(m_calls, m_calls.stats);
        m_file->verifyUnchanged();
    }

    void verifyReads() const override
    {
        if (m_wasRead.exchange(false)) {
            verifyUnchanged();
        }
    }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        countCall(m_calls, m_calls.reads);
        m_calls.readBytes += out.size();
        m_file->read(offset, out);
        m_wasRead = true;
    }

    FilePtr m_file;
    StoreCalls& m_calls;
    mutable std::atomic<bool> m_wasRead = false;
};

class CountingStore : public Store {
public:
    explicit CountingStore(StoreCalls& calls)
        : m_calls(calls)
    {
    }

    std::optional<Entry> stat(const std::string& path) const override
    {
        countCall(m_calls, m_calls.stats);
        return localDisk()->stat(path);
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        countCall(m_calls, m_calls.lists);
        return localDisk()->list(folder);
    }

    FilePtr open(const std::string& path) const override
    {
        countCall(m_calls, m_calls.opens);
        return std::make_shared<CountingFile>(localDisk()->open(path), m_calls);
    }

private:
    StoreCalls& m_calls;
};

} // namespace

Location countedLocation(const std::string& path, StoreCalls& calls)
{
    return {std::make_shared<CountingStore>(calls), path};
}

} // namespace ckptview::test
