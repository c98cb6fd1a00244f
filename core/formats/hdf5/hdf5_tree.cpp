#include "core/formats/hdf5/hdf5_tree.h"

#include "core/formats/absence.h"
#include "core/formats/hdf5/hdf5_dataset.h"
#include "core/formats/reader.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview::hdf5 {
namespace {

/// A group's header, B-tree and heap are made one after the other.
constexpr std::uint64_t kObjectAheadBytes = 4096;

std::shared_ptr<const File> openHdf5File(const SourcePtr& bytes)
{
    try {
        return std::make_shared<const File>(bytes);
    } catch (const TruncatedError&) {
        throw TruncatedError("the HDF5 file is truncated: it ends inside its superblock");
    }
}

class TreeReader {
public:
    TreeReader(const SourcePtr& bytes, Checkpoint& checkpoint)
        : m_file(openHdf5File(bytes))
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
    {
    }

    Tree read()
    {
        const auto sizeBytes = m_file->source()->size();
        if (m_file->isCut()) {
            noteTruncation(m_checkpoint, m_file->statedBytes() - sizeBytes);
        } else if (m_file->wasLeftOpen()) {
            m_checkpoint.damage.push_back({Damage::Type::Incomplete,
                "The file was not closed: it is still being written, or its writer was stopped."});
        } else {
            noteUnreadBytes(m_checkpoint, sizeBytes - m_file->statedBytes(), "the HDF5 file's stated end");
        }
        try {
            m_tree.root = readObject(m_file->rootAddress(), {}, 0);
        } catch (const FormatError& error) {
            throw FormatError(error.kind(),
                fmt::format("the HDF5 file {}, and its root group is lost: {}",
                    m_file->isCut()                         ? "is truncated"
                        : sizeBytes > m_file->statedBytes() ? "was not closed, as when a save is interrupted"
                                                            : "is damaged",
                    error.what()));
        }
        if (!m_values[m_tree.root].is(Kind::Dict)) {
            throw FormatError("the HDF5 file's root is not a group");
        }
        if (!m_unfollowed.empty()) {
            m_checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                fmt::format("These links were not followed: {}.", listed(m_unfollowed))});
        }
        return std::move(m_tree);
    }

private:
    /// A fault that leaves the object's own value standing.
    void noteLoss(std::string_view what, const std::string& path, const FormatError& error)
    {
        constexpr std::size_t kMostLosses = 20;
        const bool isUnread = dynamic_cast<const UnreadFeature*>(&error) != nullptr;
        if (++m_losses[{what, isUnread}] > kMostLosses) {
            return;
        }
        auto message = fmt::format("Not all {} of /{} can be read: {}.", what, printable(path), error.what());
        if (isUnread) {
            m_checkpoint.omissions.push_back(
                {what == "members" ? Omission::Type::Unjoined : Omission::Type::UnreadFile,
                    std::move(message)});
        } else {
            m_checkpoint.damage.push_back(
                {error.kind() == ErrorKind::Truncated ? Damage::Type::Truncated : Damage::Type::Unreadable,
                    std::move(message)});
        }
    }

    ValueId readObject(std::uint64_t address, const std::string& path, std::size_t depth)
    {
        if (const auto known = m_known.find(address); known != m_known.end()) {
            return known->second;
        }
        limits::require(depth, limits::kNesting - 10, "the nesting of groups");
        const Object object(*m_file, address);
        Datum::Map attributes;
        try {
            attributes = object.attributes();
        } catch (const FormatError& error) {
            noteLoss("attributes", path, error);
        }
        // In Keras' older format, only the config names the type.
        if (const auto* config = memberOf(attributes, "model_config").get<std::string>();
            depth == 0 && config != nullptr && config->find("\"bfloat16\"") != std::string::npos) {
            m_opaqueType = DType::BFloat16;
        }
        const bool isGroup = object.has(Message::SymbolTable) || object.has(Message::LinkInfo);
        const bool isNamedType =
            object.has(Message::Type) && !object.has(Message::Space) && !object.has(Message::Layout);
        const auto id = isGroup ? m_values.addDict()
            : isNamedType       ? m_values.addText("<a named HDF5 type>")
                                : readDataset(m_file, object, attributes, m_opaqueType, path, m_checkpoint);
        m_known[address] = id;
        if (!attributes.empty()) {
            m_tree.attributes[id] = {path, std::move(attributes)};
        }
        if (isGroup) {
            readMembers(object, id, path, depth);
        }
        return id;
    }

    void readMembers(const Object& group, ValueId dict, const std::string& path, std::size_t depth)
    {
        std::vector<Link> links;
        try {
            group.readLinks(links);
        } catch (const FormatError& error) {
            if (depth == 0 && links.empty()) {
                throw;
            }
            noteLoss("members", path, error);
        }
        prefetch(links);
        for (auto& link : links) {
            const auto linkPath = childPath(path, link.name);
            m_values.chargeText(linkPath.size());
            m_values.put(dict, std::move(link.name), readMember(link, linkPath, depth + 1));
        }
    }

    ValueId readMember(const Link& link, const std::string& path, std::size_t depth)
    {
        if (!link.description.empty()) {
            m_unfollowed.push_back(fmt::format("{} ({})", printable(path), link.description));
            return m_values.addText("<" + link.description + ">");
        }
        try {
            return readObject(link.address, path, depth);
        } catch (const UnreadFeature& error) {
            return m_values.addTensor(shapelessArray(Absence::Unsupported, error.what()));
        } catch (const FormatError& error) {
            return m_values.addTensor(shapelessArray(absenceAfter(error), error.what()));
        }
    }

    /// Headers lie between the values, so a server is asked for those of a group together.
    void prefetch(const std::vector<Link>& links) const
    {
        const auto& source = *m_file->source();
        std::vector<ByteRange> ranges;
        for (const auto& link : links) {
            if (link.address < source.size() - m_file->offsetOf(0)) {
                const auto offset = m_file->offsetOf(link.address);
                ranges.push_back({offset, std::min(kObjectAheadBytes, source.size() - offset)});
            }
        }
        std::ranges::sort(ranges, {}, &ByteRange::offset);
        source.prefetch(ranges);
    }

    std::shared_ptr<const File> m_file;
    Checkpoint& m_checkpoint;
    Values& m_values;
    Tree m_tree;
    /// By address, since a hard link is a second way to one object.
    std::unordered_map<std::uint64_t, ValueId> m_known;
    std::vector<std::string> m_unfollowed;
    DType m_opaqueType = DType::Unknown;
    std::map<std::pair<std::string_view, bool>, std::size_t> m_losses;
};

} // namespace

const Datum& Tree::attribute(Value object, std::string_view name) const
{
    static const Datum none;
    const auto found = attributes.find(object.id());
    return found == attributes.end() ? none : memberOf(found->second.values, name);
}

Tree readTree(const SourcePtr& bytes, Checkpoint& checkpoint)
{
    return TreeReader(bytes, checkpoint).read();
}

void sortEntries(
    Values& values, ValueId dict, const std::function<bool(const Member&, const Member&)>& isBefore)
{
    const auto members = values[dict].members();
    std::vector<std::size_t> order(members.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, [&](std::size_t a, std::size_t b) { return isBefore(members[a], members[b]); });
    const auto items = values.items(dict);
    const std::vector before(items.begin(), items.end());
    for (std::size_t i = 0; i < order.size(); ++i) {
        items[2 * i] = before[2 * order[i]];
        items[2 * i + 1] = before[2 * order[i] + 1];
    }
}

} // namespace ckptview::hdf5
