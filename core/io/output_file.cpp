#include "core/io/output_file.h"

#include "core/io/descriptor_pool.h"
#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/system.h"

#include <fmt/format.h>

#include <atomic>

namespace ckptview {
namespace {

std::string temporaryNameBeside(const std::string& path)
{
    static std::atomic<unsigned> serial;
    return joinPath(folderOf(path), fmt::format(".ckptview-{}-{}.part", os::processId(), serial++));
}

Descriptor createUnfinished(const std::string& path, const std::string& temporaryPath, bool& needsRemoving)
{
    if (hasScheme(path)) {
        throw Error(path + ": files are written only on this machine; give a local path");
    }
    if (identityOf(path) && !isFile(path)) {
        throw Error("cannot write " + path + ": it is a folder or a device");
    }
    int number = openMakingRoom([&] { return os::createVanishing(temporaryPath); });
    if (number < 0) {
        number = openMakingRoom([&] { return os::create(temporaryPath); });
        needsRemoving = true;
    }
    if (number < 0) {
        throwSystemError("cannot write " + path);
    }
    return {number, path};
}

} // namespace

OutputFile::OutputFile(const std::string& path)
    : m_path(path)
    , m_temporaryPath(temporaryNameBeside(path))
    , m_descriptor(std::make_unique<Descriptor>(createUnfinished(path, m_temporaryPath, m_needsRemoving)))
{
}

OutputFile::~OutputFile()
{
    if (m_needsRemoving) {
        os::remove(m_temporaryPath);
    }
}

void OutputFile::reserve(std::uint64_t sizeBytes)
{
    if (!os::claimSpace(descriptor().number(), sizeBytes, true)
        || !os::resize(descriptor().number(), sizeBytes)) {
        throwSystemError("cannot write " + descriptor().name());
    }
}

void OutputFile::append(std::string_view bytes)
{
    writeAt(m_appended, bytes);
    m_appended += bytes.size();
}

SourcePtr OutputFile::readBack() const
{
    const int copy = openMakingRoom([this] { return os::duplicate(descriptor().number()); });
    if (copy < 0) {
        throwSystemError("cannot read back " + descriptor().name());
    }
    return std::make_shared<FileSource>(Descriptor(copy, descriptor().name()));
}

void OutputFile::sync() const
{
    if (m_descriptor != nullptr && !os::flush(descriptor().number())) {
        throwSystemError("cannot write " + descriptor().name());
    }
}

void OutputFile::setAside()
{
    os::copyOwnership(m_path, descriptor().number());
    sync();
    if (!m_needsRemoving && !os::keep(descriptor().number(), m_temporaryPath)) {
        throwSystemError("cannot write " + m_path);
    }
    m_needsRemoving = true;
    m_descriptor.reset();
}

void OutputFile::commit()
{
    if (m_descriptor != nullptr) {
        setAside();
    }
    if (!os::rename(m_temporaryPath, m_path)) {
        throwSystemError("cannot write " + m_path);
    }
    m_needsRemoving = false;
}

bool isReadOnly(const std::string& path)
{
    return os::isReadOnly(path);
}

void rewriteFile(const std::string& path, std::string_view bytes)
{
    if (os::canBeReplaced(path)) {
        writeFile(path, bytes);
        return;
    }
    const int number = openMakingRoom([&] { return os::openToWrite(path); });
    if (number < 0) {
        throwSystemError("cannot write " + path);
    }
    const Descriptor file(number, path);
    if (!os::claimSpace(number, bytes.size(), false)) {
        throwSystemError("cannot write " + path);
    }
    file.writeAt(0, std::as_bytes(std::span(bytes)));
    if (!os::resize(number, bytes.size()) || !os::flush(number)) {
        throwSystemError("cannot write " + path);
    }
}

void writeFile(const std::string& path, std::string_view bytes)
{
    OutputFile file(path);
    file.append(bytes);
    file.commit();
}

} // namespace ckptview
