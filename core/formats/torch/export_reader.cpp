#include "core/formats/torch/export_reader.h"

#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

// Up to torch 2.7:  serialized_state_dict.pt, a torch.save file, and serialized_constants.pt
// In 2.8:           data/weights/<program>.pt, the same, and data/constants/<program>.pt
// Since:            data/weights/<program>_weights_config.json, which describes raw files beside it

namespace ckptview {
namespace {

constexpr std::string_view kExportWeights = "data/weights/";

DType dtypeOfExportCode(std::uint64_t code)
{
    constexpr std::array kFrom1{DType::UInt8, DType::Int8, DType::Int16, DType::Int32, DType::Int64,
        DType::Float16, DType::Float32, DType::Float64, DType::Complex32, DType::Complex64, DType::Complex128,
        DType::Bool, DType::BFloat16};
    constexpr std::array kFrom28{DType::UInt16, DType::Float8E4M3, DType::Float8E5M2, DType::Float8E4M3Fnuz,
        DType::Float8E5M2Fnuz, DType::Float8E8M0, DType::UInt32, DType::UInt64};
    if (code - 1 < kFrom1.size()) {
        return kFrom1[code - 1];
    }
    return code - 28 < kFrom28.size() ? kFrom28[code - 28] : DType::Unknown;
}

Shape exportedNumbers(Value list, std::string_view what)
{
    if (!list.isSequence()) {
        throw FormatError(fmt::format("{} is missing", what));
    }
    limits::require(list.size(), limits::kRank, "the number of dimensions");
    Shape numbers;
    for (const auto item : list.list()) {
        numbers.push_back(item["as_int"].asCount(what));
    }
    return numbers;
}

class ExportReader {
public:
    ExportReader(const Input& input, const TorchArchive& archive, Checkpoint& checkpoint)
        : m_input(input)
        , m_archive(archive)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
        , m_bigEndian(archive.isBigEndian())
    {
    }

    ValueId readFirstLayout()
    {
        const auto dict = readSavedProgram("serialized_state_dict.pt", "serialized_constants.pt");
        noteImportsOf("serialized_example_inputs.pt");
        return dict;
    }

    ValueId readPrograms()
    {
        const auto programs = m_values.addDict();
        const auto folder = m_archive.folder + std::string(kExportWeights);
        for (const auto& entry : m_archive.zip.entries()) {
            for (const std::string_view suffix : {"_weights_config.json", ".pt"}) {
                if (!entry.name.starts_with(folder) || !entry.name.ends_with(suffix)) {
                    continue;
                }
                const auto file = entry.name.substr(m_archive.folder.size());
                const auto name =
                    entry.name.substr(folder.size(), entry.name.size() - folder.size() - suffix.size());
                const auto constants = "data/constants/" + name;
                m_values.put(programs, name,
                    suffix == ".pt" ? readSavedProgram(file, constants + ".pt")
                                    : readRawProgram(file, constants + "_constants_config.json"));
                noteImportsOf("data/sample_inputs/" + name + ".pt");
            }
        }
        if (m_values[programs].size() > 0) {
            return m_values[programs].size() == 1 ? m_values[programs].valueAt(0).id() : programs;
        }
        if (m_archive.zip.lacksDirectory()) {
            throw TruncatedError(
                "the file is truncated: it ends before its list of weights, so nothing can be recovered");
        }
        throw FormatError("this .pt2 package holds no weights apart from its compiled code; save the "
                          "program with torch.export.save");
    }

private:
    ValueId readSavedProgram(const std::string& weights, const std::string& constants)
    {
        const auto dict = m_values.addDict();
        addSaved(dict, weights);
        readSideFile(constants, [&] { addSaved(dict, constants); });
        return dict;
    }

    ValueId readRawProgram(const std::string& weights, const std::string& constants)
    {
        const auto dict = m_values.addDict();
        addListed(dict, weights);
        readSideFile(constants, [&] { addListed(dict, constants); });
        return dict;
    }

    /// Damage to a file beside the weights costs only that file.
    void readSideFile(const std::string& name, const std::function<void()>& read)
    {
        try {
            if (const auto* entry = m_archive.find(name); entry != nullptr && entry->bytes->size() > 0) {
                read();
            }
        } catch (const FormatError& error) {
            m_checkpoint.damage.push_back(
                {Damage::Type::Unreadable, fmt::format("Left out: {}.", error.what())});
        }
    }

    /// The example inputs are no part of the model, but loading the archive unpickles them.
    void noteImportsOf(const std::string& name)
    {
        readSideFile(name, [&] { readSaved(name); });
    }

    ValueId readSaved(const std::string& name)
    {
        const auto [place, isNew] = m_saved.try_emplace(name, kNoValue);
        if (isNew) {
            // Cut short, it is still a torch.save file, which keeps what survives.
            const auto* entry = m_archive.find(name);
            place->second = readPart(
                m_input.nested(entry != nullptr ? entry->bytes : m_archive.require(name)), m_checkpoint, name)
                                .root;
        }
        if (place->second == kNoValue) {
            throw FormatError(name + " cannot be read");
        }
        return place->second;
    }

    void put(ValueId dict, const std::string& name, ValueId value, bool isParameter)
    {
        if (m_values[value].array() != nullptr) {
            m_values.array(value).declared = isParameter ? Declared::Parameter : Declared::Buffer;
        }
        m_values.put(dict, name, value);
    }

    void addSaved(ValueId dict, const std::string& file)
    {
        if (const auto* entry = m_archive.find(file);
            entry != nullptr && !entry->isCut && entry->sizeBytes == 0) {
            return;
        }
        for (const auto& [name, value] : m_values[readSaved(file)].members()) {
            put(dict, name, value.id(),
                value.array() != nullptr && value.array()->declared == Declared::Parameter);
        }
    }

    void addListed(ValueId dict, const std::string& file)
    {
        auto text = m_archive.require(file)->whole();
        m_values.chargeText(text.size());
        const JsonDocument list(std::move(text));
        if (!list.root()["config"].is(Kind::Dict)) {
            throw FormatError(file + " has no \"config\" object");
        }
        for (const auto& [name, payload] : list.root()["config"].members()) {
            const auto place = fmt::format("{}/{}", beforeLast(file, '/'), payload["path_name"].text());
            ValueId value = kNoValue;
            try {
                value = payload["use_pickle"].isTrue()
                    ? readSaved(place)
                    : m_values.addTensor(rawArray(place, payload["tensor_meta"]));
            } catch (const FormatError& error) {
                value = m_values.addTensor(shapelessArray(Absence::Unreadable, error.what()));
            }
            put(dict, name, value, payload["is_param"].isTrue());
        }
    }

    Array rawArray(const std::string& file, Value meta) const
    {
        const auto code = meta["dtype"].asCount("its dtype");
        const auto dtype = dtypeOfExportCode(code);
        auto shape = exportedNumbers(meta["sizes"], "its size");
        const auto storage = m_archive.storage(file);
        if (!storage.missingReason.empty()) {
            return absentArray(dtype, std::move(shape), storage.ifShort, storage.missingReason);
        }
        const auto bytes = storage.bytes ? storage.bytes : memorySource({});
        if (bytes->size() == 0 && storage.ifShort != Absence::Truncated && elementCount(shape) > 0) {
            return absentArray(dtype, std::move(shape), Absence::NotSaved, "it was exported without values");
        }
        auto array = stridedArray(dtype, std::move(shape),
            {bytes, storedBytes(dtype, meta["storage_offset"]["as_int"].asCount("its offset")),
                exportedNumbers(meta["strides"], "its stride"), m_bigEndian},
            storage.ifShort);
        if (dtype == DType::Unknown) {
            array.foreignDType = fmt::format("scalar type {}", code);
        }
        return array;
    }

    const Input& m_input;
    const TorchArchive& m_archive;
    Checkpoint& m_checkpoint;
    Values& m_values;
    bool m_bigEndian;
    std::unordered_map<std::string, ValueId> m_saved;
};

std::optional<std::string> torchExportFolder(const ZipIndex& zip)
{
    for (const auto* mark : {"archive_format", "serialized_exported_program.json"}) {
        if (auto folder = zip.folderHolding(mark)) {
            return folder;
        }
    }
    // The mark is written last, and the weights first.
    if (zip.lacksDirectory() && !zip.entries().empty()) {
        const auto& first = zip.entries().front().name;
        if (const auto at = first.find(kExportWeights); at != std::string::npos) {
            return first.substr(0, at);
        }
    }
    return std::nullopt;
}

} // namespace

bool isTorchExport(const ZipIndex& zip)
{
    return torchExportFolder(zip).has_value();
}

Parsed readTorchExport(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint)
{
    const TorchArchive archive{zip, torchExportFolder(zip).value_or("")};
    ExportReader reader(input, archive, checkpoint);
    const bool isFirstLayout = archive.find("serialized_exported_program.json") != nullptr;
    return {isFirstLayout ? reader.readFirstLayout() : reader.readPrograms()};
}

} // namespace ckptview
