#include "core/formats/registry.h"

#include "core/formats/compressed_file.h"
#include "core/formats/diagnosis.h"
#include "core/formats/format_table.h"
#include "core/formats/lone_share.h"
#include "core/formats/tensor_listing.h"
#include "core/io/error.h"

#include <unordered_set>

namespace ckptview {
namespace {

/// Gives a part the metadata and imports that are read while this lives, and then pools them.
class PartScope {
public:
    PartScope(Checkpoint& checkpoint, Part* part)
        : m_checkpoint(checkpoint)
        , m_part(part)
    {
        if (m_part != nullptr) {
            m_metadata.swap(checkpoint.metadata);
            m_imports.swap(checkpoint.imports);
        }
    }

    void finish(const Parsed& parsed)
    {
        if (m_part == nullptr) {
            return;
        }
        m_part->root = parsed.root;
        m_part->format = parsed.format;
        m_part->metadata = std::exchange(m_checkpoint.metadata, std::move(m_metadata));
        m_part->imports = std::exchange(m_checkpoint.imports, std::move(m_imports));
        m_checkpoint.metadata.insert(
            m_checkpoint.metadata.end(), m_part->metadata.begin(), m_part->metadata.end());
        poolImports(m_part->imports, m_checkpoint);
    }

private:
    Checkpoint& m_checkpoint;
    Part* m_part;
    Datum::Map m_metadata;
    std::vector<Import> m_imports;
};

const FormatRow* rowOf(const ByteSource& bytes)
{
    for (const auto& row : formatTable()) {
        if (row.recognizes != nullptr && row.recognizes(bytes)) {
            return &row;
        }
    }
    return nullptr;
}

} // namespace

void poolImports(const std::vector<Import>& imports, Checkpoint& checkpoint)
{
    auto& pooled = checkpoint.imports;
    const auto known = static_cast<std::ptrdiff_t>(pooled.size());
    for (const auto& import : imports) {
        const auto same = std::find_if(pooled.begin(), pooled.begin() + known,
            [&](const Import& each) { return each.name == import.name && each.module == import.module; });
        if (same == pooled.begin() + known) {
            pooled.push_back(import);
        } else {
            same->isCalled = same->isCalled || import.isCalled;
            same->resultIsCalled = same->resultIsCalled || import.resultIsCalled;
            same->hidesPickle = same->hidesPickle || import.hidesPickle;
        }
    }
}

CheckpointPtr openWith(const std::string& name, const std::function<Parsed(Checkpoint&)>& read)
{
    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->path = name;
    try {
        const auto parsed = read(*checkpoint);
        checkpoint->rootId = parsed.root;
        checkpoint->format = parsed.format;
        listTensors(*checkpoint);
        noteLoneShare(*checkpoint);
    } catch (const FileChangedError&) {
        throw;
    } catch (const Error& error) {
        // A file that is being rewritten looks damaged, but is not.
        checkpoint->verifyUnchanged();
        if (error.isOutage() && error.location() == name) {
            throw;
        }
        throw error.at(name);
    }
    std::unordered_set<std::string> keys;
    std::erase_if(checkpoint->metadata, [&](const auto& entry) { return !keys.insert(entry.first).second; });
    checkpoint->verifyUnchanged();
    return checkpoint;
}

bool isCheckpoint(const ByteSource& bytes)
{
    return rowOf(bytes) != nullptr && mayHoldCheckpoint(bytes);
}

Parsed readAny(const Input& input, Checkpoint& checkpoint)
{
    const auto* row = rowOf(*input.bytes);
    if (row == nullptr) {
        throw FormatError(diagnose(*input.bytes));
    }
    PartScope scope(checkpoint, input.part);
    Parsed parsed;
    try {
        parsed = row->read(input, checkpoint);
    } catch (const FormatError&) {
        // Python would have imported as much before it failed.
        scope.finish({});
        throw;
    }
    if (parsed.format == nullptr) {
        parsed.format = &row->format;
    }
    checkpoint.keepsOrder = checkpoint.keepsOrder && parsed.format->keepsOrder;
    scope.finish(parsed);
    return parsed;
}

Parsed readPart(const Input& input, Checkpoint& checkpoint, const std::string& name)
{
    const auto known = checkpoint.damage.size();
    const auto knownOmissions = checkpoint.omissions.size();
    try {
        auto parsed = readAny(input, checkpoint);
        for (auto i = known; i < checkpoint.damage.size(); ++i) {
            checkpoint.damage[i].message.insert(0, name + ": ");
        }
        for (auto i = knownOmissions; i < checkpoint.omissions.size(); ++i) {
            checkpoint.omissions[i].message.insert(0, name + ": ");
        }
        return parsed;
    } catch (const FormatError& error) {
        checkpoint.damage.resize(known);
        throw FormatError(name + ": " + error.what());
    }
}

CheckpointPtr openCheckpoint(SourcePtr bytes, const std::string& name)
{
    return openWith(name, [&](Checkpoint& checkpoint) { return readAny({std::move(bytes)}, checkpoint); });
}

} // namespace ckptview
