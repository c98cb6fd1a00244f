#include "core/formats/torch/torch_pickle.h"

#include "core/formats/format_table.h"
#include "core/formats/pickle/joblib.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/registry.h"
#include "core/formats/torch/legacy_reader.h"
#include "core/formats/zip_formats.h"
#include "core/io/checked.h"
#include "core/io/text.h"

#include <unordered_map>

namespace ckptview {
namespace {

constexpr auto kStorageClasses = std::to_array<std::pair<std::string_view, DType>>({
    {"FloatStorage", DType::Float32},
    {"HalfStorage", DType::Float16},
    {"BFloat16Storage", DType::BFloat16},
    {"DoubleStorage", DType::Float64},
    {"LongStorage", DType::Int64},
    {"IntStorage", DType::Int32},
    {"ShortStorage", DType::Int16},
    {"CharStorage", DType::Int8},
    {"ByteStorage", DType::UInt8},
    {"BoolStorage", DType::Bool},
    {"ComplexFloatStorage", DType::Complex64},
    {"ComplexDoubleStorage", DType::Complex128},
    {"QInt8Storage", DType::QInt8},
    {"QUInt8Storage", DType::QUInt8},
    {"QInt32Storage", DType::QInt32},
    {"QUInt4x2Storage", DType::QUInt4x2},
    {"QUInt2x4Storage", DType::QUInt2x4},
    {"UntypedStorage", DType::UInt8},
});

DType dtypeOfStorageClass(std::string_view global)
{
    const auto name = lastPart(global, '.');
    for (const auto& [each, dtype] : kStorageClasses) {
        if (each == name) {
            return dtype;
        }
    }
    // TorchScript makes up a class for each newer type, such as "UInt16Storage".
    return name.ends_with("Storage")
        ? dtypeNamed(lowered(name.substr(0, name.size() - 7))).value_or(DType::Unknown)
        : DType::Unknown;
}

class TorchHooks : public PickleHooks {
public:
    TorchHooks(const Input& input, Checkpoint& checkpoint, const StorageLookup& lookup, bool bigEndian)
        : m_input(input)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
        , m_lookup(lookup)
        , m_bigEndian(bigEndian)
    {
    }

    // ('storage', class, key, location, count[, (view key, offset, count)]) or ('module', class, ...)
    ValueId loadPersistent(Value id) override
    {
        if (id.at(0).text() == "module" && id.at(1)) {
            return id.at(1).id();
        }
        if (auto storage = storageNamedBy(id)) {
            m_latestId = id.id();
            m_latest = std::move(*storage);
            m_isLoaded.resize(std::max<std::size_t>(m_isLoaded.size(), id.id() + 1));
            m_isLoaded[id.id()] = true;
        }
        return id.id();
    }

    ValueId call(const std::string& global, Value arguments) override
    {
        if (!global.starts_with("torch.")) {
            return kNoValue;
        }
        const auto name = lastPart(global, '.');
        if (name.starts_with("_rebuild_")) {
            return rebuild(name.substr(9), arguments);
        }
        const auto first = arguments.at(0);
        if (name == "Parameter" || name == "Buffer") {
            return declare(first, name == "Buffer" ? Declared::Buffer : Declared::Parameter);
        }
        if (name == "Size" || name == "_get_layout" || global.starts_with("torch.jit._pickle.")) {
            return first.id();
        }
        if (name == "device") {
            return m_values.addText(
                arguments.at(1).integer() ? first.label() + ":" + arguments.at(1).label() : first.label());
        }
        if (name == "_load_from_bytes") {
            // Once each, or files inside files would multiply the work at every level.
            auto& loaded = m_embedded[first.bytes()];
            if (!loaded) {
                loaded = loadEmbedded(first.bytes());
            }
            return *loaded;
        }
        return kNoValue;
    }

    /// A storage that was saved by itself is shown as a flat tensor.
    ValueId asTensorIfStorage(ValueId id)
    {
        const auto typed = storageOf(m_values[id]);
        return typed ? m_values.addTensor(viewOf(*typed, typed->dtype, {typed->elements}, {}, 0)) : id;
    }

    bool hasLoadedStorages() const { return !m_isLoaded.empty(); }
    /// Such a file may have told the checkpoint the id of a value.
    bool embedsFiles() const { return !m_embedded.empty(); }

private:
    struct TypedStorage {
        Storage storage;
        DType dtype = DType::Unknown;
        std::uint64_t elements = 0;
        std::uint64_t offsetBytes = 0;
    };

    TypedStorage lookUp(DType dtype, std::string key, std::uint64_t count, std::uint64_t offset) const
    {
        const std::uint64_t size = std::max<std::size_t>(elementBytes(dtype), 1);
        return {m_lookup({std::move(key), size, checkedProduct(count, size)}), dtype, count,
            checkedProduct(offset, size)};
    }

    std::optional<TypedStorage> storageNamedBy(Value id) const
    {
        if (id.at(0).text() == "storage") {
            const auto view = id.at(5);
            return lookUp(dtypeOfStorageClass(id.at(1).text()), id.at(2).label(),
                id.at(4).asCount("a storage's size"),
                view.isSequence() ? view.at(1).asCount("a storage's offset") : 0);
        }
        // Protocol 0 has only the printed form: "('storage', <class 'torch.FloatStorage'>, '0', 'cpu', 6)".
        const auto parts = split(id.text(), '\'');
        if (parts.size() < 9 || parts[1] != "storage") {
            return std::nullopt;
        }
        const auto rest = parts[8].substr(std::min<std::size_t>(parts[8].size(), 2));
        const auto count = parseUnsigned(rest.substr(0, rest.find_first_of(",)")));
        return count ? std::optional(lookUp(dtypeOfStorageClass(parts[3]), std::string(parts[5]), *count, 0))
                     : std::nullopt;
    }

    /// Nearly every storage is used once, as soon as it is loaded, so only the latest is kept.
    std::optional<TypedStorage> storageOf(Value id) const
    {
        if (const auto found = m_embeddedStorages.find(id.id()); found != m_embeddedStorages.end()) {
            return found->second;
        }
        if (id.id() >= m_isLoaded.size() || !m_isLoaded[id.id()]) {
            return std::nullopt;
        }
        return id.id() == m_latestId ? m_latest : storageNamedBy(id);
    }

    /// Plain pickle.dump writes each storage as a whole legacy file inside a bytes object.
    ValueId loadEmbedded(const SourcePtr& bytes)
    {
        const auto root = bytes && isTorchLegacy(*bytes)
            ? readTorchLegacy(m_input.nested(bytes), m_checkpoint).root
            : loadOtherEmbedded(bytes);
        if (const auto* array = m_values[root].array(); array != nullptr && array->strided() != nullptr) {
            m_embeddedStorages[root] = {
                {array->strided()->source}, array->dtype, array->elements, array->strided()->offsetBytes};
        }
        return root;
    }

    /// The call hands its bytes to torch.load, which would unpickle whatever they hold.
    ValueId loadOtherEmbedded(const SourcePtr& bytes)
    {
        try {
            if (bytes && !isZip(*bytes)) {
                return readPlainPickle(m_input.nested(bytes), m_checkpoint).root;
            }
            if (const auto parsed = bytes ? readAny(m_input.nested(bytes), m_checkpoint) : Parsed();
                parsed.format != nullptr && parsed.format->loader == PythonLoader::TorchLoad) {
                return parsed.root;
            }
        } catch (const FormatError&) {
            // Ignored: reported below.
        }
        for (auto& import : m_checkpoint.imports) {
            import.hidesPickle = import.hidesPickle || import.name == "_load_from_bytes";
        }
        return kNoValue;
    }

    Array viewOf(const TypedStorage& typed, DType dtype, Shape shape, Shape strides, std::uint64_t offset,
        Value flags = {}) const
    {
        const auto& storage = typed.storage;
        if (!storage.missingReason.empty() && elementCount(shape) > 0) {
            return absentArray(dtype, std::move(shape), storage.ifShort, storage.missingReason);
        }
        return stridedArray(dtype, std::move(shape),
            {storage.bytes ? storage.bytes : memorySource({}),
                checkedSum(typed.offsetBytes, storedBytes(dtype, offset)), std::move(strides), m_bigEndian,
                flags["conj"].isTrue(), flags["neg"].isTrue()},
            storage.ifShort);
    }

    // (storage, offset, size, stride, ...)
    Array viewOf(Value arguments, Value dtypeName = {}, Value flags = {}) const
    {
        const auto typed = storageOf(arguments.at(0));
        if (!typed) {
            throw FormatError("it does not refer to a storage");
        }
        auto array = viewOf(*typed, dtypeName ? dtypeOfGlobal(dtypeName) : typed->dtype,
            arguments.at(2).asShape("its size"), arguments.at(3).asShape("its stride"),
            arguments.at(1).asCount("its offset"), flags);
        if (array.dtype == DType::Unknown) {
            array.foreignDType = lastPart(dtypeName.text(), '.');
        }
        return array;
    }

    ArrayPtr partOf(Value tensor) const
    {
        if (tensor.array() != nullptr) {
            return std::make_shared<Array>(*tensor.array());
        }
        if (!tensor.isSequence()) {
            throw FormatError("one of its parts is not a tensor");
        }
        // Old files list their per-channel scales as plain numbers.
        std::string bytes;
        for (const auto item : tensor.list()) {
            appendLittleEndian(bytes, item.number().value_or(0));
        }
        m_values.chargeText(bytes.size());
        return std::make_shared<Array>(
            stridedArray(DType::Float64, {tensor.size()}, {memorySource(std::move(bytes))}));
    }

    // (torch.per_tensor_affine, scale, zero) or (torch.per_channel_affine, scales, zeros, axis)
    Array quantized(Value arguments) const
    {
        auto array = viewOf(arguments);
        const auto scheme = arguments.at(4);
        Quantization quantization;
        if (scheme.size() == 4) {
            quantization = {.scales = partOf(scheme.at(1)),
                .zeros = partOf(scheme.at(2)),
                .axis = scheme.at(3).asCount("its channel axis")};
            for (const auto& part : {quantization.scales, quantization.zeros}) {
                if (part->absence() != nullptr) {
                    array.data = *part->absence();
                    return array;
                }
                if (quantization.axis >= array.shape.size()
                    || part->elements != array.shape[quantization.axis] || part->quantization
                    || isComplex(part->dtype)) {
                    throw FormatError("its scales do not fit its shape");
                }
            }
        } else if (const auto scale = scheme.at(1).number(), zero = scheme.at(2).number(); scale && zero) {
            quantization = {*scale, *zero};
        } else {
            throw FormatError("it has no scale or zero point");
        }
        if (infoOf(array.dtype).kind != DTypeKind::Quantized) {
            throw FormatError("it has a scale, but its storage is not quantized");
        }
        array.quantization = std::make_shared<Quantization>(std::move(quantization));
        return array;
    }

    Array sparse(Value arguments) const
    {
        const auto& layout = arguments.at(0).text();
        const auto data = arguments.at(1);
        if (layout.ends_with("coo")) {
            return sparseArray(data.at(2).asShape("its size"),
                {SparseLayout::Coordinates, partOf(data.at(1)), partOf(data.at(0))});
        }
        return sparseArray(data.at(3).asShape("its size"),
            {layout.ends_with('r') ? SparseLayout::CompressedRows : SparseLayout::CompressedColumns,
                partOf(data.at(2)), partOf(data.at(1)), partOf(data.at(0))});
    }

    ValueId declare(Value tensor, Declared declared)
    {
        if (tensor.meaning().array() != nullptr) {
            m_values.array(tensor.meaning().id()).declared = declared;
        }
        return tensor.id();
    }

    // (function, class, arguments, state): a tensor with attributes, or of a subclass.
    ValueId fromType(Value arguments)
    {
        const auto& function = arguments.at(0).text();
        noteCalled(m_checkpoint, function);
        if (contains(function, "_rebuild_from_type")) {
            return kNoValue;
        }
        if (!function.ends_with("_rebuild_wrapper_subclass")) {
            return call(function, arguments.at(2));
        }
        // Its arguments are (class, dtype, size, stride, ...). A DTensor shows the shard that this rank
        // holds.
        const auto object = m_values.addObject(arguments.at(1).id(), arguments.at(2).id());
        m_values.items(object)[State] = arguments.at(3).id();
        if (const auto local = m_values[object]["_local_tensor"]; local.array() != nullptr) {
            m_values.items(object)[StandsFor] = local.id();
        }
        return object;
    }

    ValueId rebuild(std::string_view what, Value arguments)
    {
        if (what.starts_with("parameter")) {
            return declare(arguments.at(0), Declared::Parameter);
        }
        if (what.starts_with("from_type")) {
            return fromType(arguments);
        }
        if (what.starts_with("device_tensor") || what == "xla_tensor") {
            return arguments.at(0).id();
        }
        Array array;
        try {
            if (what == "tensor" || what == "tensor_v2") {
                array = viewOf(arguments, {}, arguments.at(6));
            } else if (what == "tensor_v3") {
                array = viewOf(arguments, arguments.at(6), arguments.at(7));
            } else if (what == "qtensor") {
                array = quantized(arguments);
            } else if (what.starts_with("sparse")) {
                array = sparse(arguments);
            } else if (what == "meta_tensor_no_storage") {
                array = absentArray(dtypeOfGlobal(arguments.at(0)), arguments.at(1).asShape("its size"),
                    Absence::NotSaved, "it is a meta tensor, saved without values");
            } else {
                return kNoValue;
            }
        } catch (const FormatError& error) {
            array = shapelessArray(Absence::Unreadable, error.what());
        }
        return m_values.addTensor(std::move(array));
    }

    const Input& m_input;
    Checkpoint& m_checkpoint;
    Values& m_values;
    const StorageLookup& m_lookup;
    bool m_bigEndian;
    /// By value: whether it is the persistent id of a storage.
    std::vector<bool> m_isLoaded;
    ValueId m_latestId = kNoValue;
    TypedStorage m_latest;
    std::unordered_map<ValueId, TypedStorage> m_embeddedStorages;
    std::unordered_map<SourcePtr, std::optional<ValueId>> m_embedded;
};

/// For a pickle outside any container, which joblib may have written.
class LoosePickleHooks final : public TorchHooks {
public:
    LoosePickleHooks(
        const Input& input, ByteCursor& cursor, Checkpoint& checkpoint, const StorageLookup& lookup)
        : TorchHooks(input, checkpoint, lookup, false)
        , m_readArray([&](Value object) {
            return readJoblibArray(object, input, cursor, checkpoint,
                [&] { return unpickleTorch(input, cursor, checkpoint, lookup); });
        })
    {
    }

    bool isJoblib() const { return m_isJoblib; }

    ValueId build(Value object) override
    {
        const auto array = m_readArray(object);
        m_isJoblib = m_isJoblib || array != kNoValue;
        return array;
    }

private:
    std::function<ValueId(Value)> m_readArray;
    bool m_isJoblib = false;
};

/// After device_get() the arrays are NumPy's, and only Flax's collections tell.
bool holdsJaxTree(const Checkpoint& checkpoint, Value root)
{
    return (root["params"].is(Kind::Dict) && root["batch_stats"].is(Kind::Dict))
        || std::ranges::any_of(checkpoint.imports, [](const Import& each) {
               return isOneOf(
                   each.module.substr(0, each.module.find('.')), {"jax", "flax", "optax", "haiku"});
           });
}

} // namespace

ValueId unpickleTorch(const Input& input, ByteCursor& cursor, Checkpoint& checkpoint,
    const StorageLookup& lookup, bool bigEndian)
{
    TorchHooks hooks(input, checkpoint, lookup, bigEndian);
    const auto level = checkpoint.values.level();
    const auto root = hooks.asTensorIfStorage(unpickle(input.bytes, cursor, checkpoint, hooks));
    // The arguments of the calls that made the tensors take more room than the tensors.
    return hooks.hasLoadedStorages() && !hooks.embedsFiles() ? checkpoint.values.keepOnly(root, level) : root;
}

std::vector<StorageRequest> storagesOfPickle(const Input& input, ByteCursor& cursor)
{
    std::vector<StorageRequest> requests;
    Checkpoint scratch;
    unpickleTorch(input, cursor, scratch, [&](const StorageRequest& request) {
        scratch.values.chargeText(sizeof request + request.key.size());
        requests.push_back(request);
        return Storage{.missingReason = "not located"};
    });
    return requests;
}

DType dtypeOfGlobal(Value global)
{
    return dtypeNamed(lastPart(global.text(), '.')).value_or(DType::Unknown);
}

std::string_view storageClassOf(DType dtype)
{
    for (const auto& [name, each] : kStorageClasses) {
        if (each == dtype) {
            return name;
        }
    }
    return {};
}

bool isPlainPickle(const ByteSource& bytes)
{
    const auto head = bytes.head(40);
    if (head.size() >= 3 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
        return true;
    }
    // Protocols 0 and 1 have no mark of their own; these are how their containers and objects begin.
    return std::ranges::any_of(std::initializer_list<std::string_view>{"(dp0\n", "(dp1\n", "(lp0\n", "(lp1\n",
                                   "(cnumpy.", "}q", "]q", "ccollections\nOrderedDict\n", "ccopy_reg\n",
                                   "cnumpy.core.", "cnumpy._core.", "ctorch._utils\n"},
        [&](std::string_view start) { return head.starts_with(start); });
}

Parsed readPlainPickle(const Input& input, Checkpoint& checkpoint)
{
    ByteCursor cursor(*input.bytes);
    const StorageLookup lookup = [](const StorageRequest& request) {
        return Storage{.missingReason = "its storage, data/" + request.key + ", is not part of this pickle"};
    };
    LoosePickleHooks hooks(input, cursor, checkpoint, lookup);
    const auto root = hooks.asTensorIfStorage(unpickle(input.bytes, cursor, checkpoint, hooks));
    noteUnreadBytes(checkpoint, cursor.remainingBytes(), "the first pickle");
    if (!hooks.isJoblib()) {
        static constexpr Format kJaxPickle{
            .name = "pickle", .title = "Python pickle", .framework = Framework::Jax, .keepsOrder = false};
        return {root, holdsJaxTree(checkpoint, checkpoint.values[root]) ? &kJaxPickle : nullptr};
    }
    addImportsOfPlainLoad(input.bytes, checkpoint);
    return {root, &formatNamed("joblib")};
}

} // namespace ckptview
