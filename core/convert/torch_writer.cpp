#include "core/convert/zip_layout.h"
#include "core/formats/torch/torch_pickle.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptview {
namespace {

/// The few opcodes of protocol 2 that a dict of tensors needs; `weights_only` allows them all.
class StateDictPickle {
public:
    /// Only an OrderedDict can have the attribute that holds the versions.
    explicit StateDictPickle(const ModuleVersions& versions)
    {
        if (versions.empty()) {
            m_bytes += kEmptyDict;
            return;
        }
        emptyOrderedDict();
        m_bytes += kEmptyDict;
        text("_metadata");
        emptyOrderedDict();
        for (const auto& [module, version] : versions) {
            text(module);
            m_bytes += kEmptyDict;
            text("version");
            number(version);
            m_bytes += {kSetItem, kSetItem};
        }
        m_bytes += {kSetItem, kBuild};
    }

    void addTensor(const OutputTensor& tensor, std::size_t storageKey)
    {
        // Newer dtypes have no storage class: they are saved as bytes, with the dtype as an argument.
        const auto storageClass = storageClassOf(tensor.dtype);
        const bool isTyped = !storageClass.empty();
        text(tensor.name);
        global("torch._utils", isTyped ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3");
        m_bytes += {kMark, kMark};
        text("storage");
        global(isTyped ? "torch" : "torch.storage", isTyped ? storageClass : "UntypedStorage");
        text(std::to_string(storageKey));
        text("cpu");
        number(isTyped ? tensor.elements : tensor.sizeBytes());
        m_bytes += {kTuple, kPersistentId};
        number(0);
        numbers(tensor.shape);
        numbers(rowMajorStrides(tensor.shape));
        m_bytes += kFalse;
        emptyOrderedDict();
        if (!isTyped) {
            global("torch", nameOf(tensor.dtype));
        }
        m_bytes += {kTuple, kReduce, kSetItem};
    }

    std::string finish() && { return std::move(m_bytes) + kStop; }

private:
    static constexpr char kMark = '(';
    static constexpr char kTuple = 't';
    static constexpr char kEmptyTuple = ')';
    static constexpr char kPersistentId = 'Q';
    static constexpr char kReduce = 'R';
    static constexpr char kSetItem = 's';
    static constexpr char kFalse = '\x89';
    static constexpr char kEmptyDict = '}';
    static constexpr char kBuild = 'b';
    static constexpr char kStop = '.';

    void emptyOrderedDict()
    {
        global("collections", "OrderedDict");
        m_bytes += {kEmptyTuple, kReduce};
    }

    void text(std::string_view value)
    {
        m_bytes += 'X';
        appendLittleEndian(m_bytes, value.size(), 4);
        m_bytes += value;
    }

    void number(std::uint64_t value)
    {
        const bool isShort = value <= INT32_MAX;
        m_bytes += isShort ? "J" : "\x8a\x08";
        appendLittleEndian(m_bytes, value, isShort ? 4 : 8);
    }

    void numbers(const Shape& values)
    {
        m_bytes += kMark;
        for (const auto value : values) {
            number(value);
        }
        m_bytes += kTuple;
    }

    /// Spelt out once, and fetched from the memo after that.
    void global(std::string_view module, std::string_view name)
    {
        const auto [found, isNew] = m_memo.try_emplace(name, static_cast<char>(m_memo.size()));
        m_bytes += isNew ? fmt::format("c{}\n{}\nq", module, name) : "h";
        m_bytes += found->second;
    }

    /// It starts with the protocol.
    std::string m_bytes = "\x80\x02";
    std::unordered_map<std::string_view, char> m_memo;
};

} // namespace

Layout layOutTorch(std::span<const OutputTensor> tensors, const ModuleVersions& versions)
{
    StateDictPickle pickle(versions);
    std::unordered_map<TensorId, std::size_t> keyOf;
    std::vector<std::size_t> stored;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        const auto [found, isNew] = keyOf.try_emplace(tensors[i].storage, stored.size());
        if (isNew) {
            stored.push_back(i);
        }
        pickle.addTensor(tensors[i], found->second);
    }

    // There is no ".format_version" record: with one, torch computes the offsets that its own writer
    // would have chosen instead of reading them.
    ZipLayout zip;
    zip.addEntry("archive/data.pkl", std::move(pickle).finish());
    zip.addEntry("archive/byteorder", "little");
    for (std::size_t key = 0; key < stored.size(); ++key) {
        zip.addEntry(fmt::format("archive/data/{}", key), {}, stored[key], tensors[stored[key]]);
    }
    zip.addEntry("archive/version", "3\n");
    return std::move(zip).finish();
}

} // namespace ckptview
