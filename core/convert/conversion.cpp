#include "core/convert/conversion.h"

#include "core/analysis/findings.h"
#include "core/convert/value_stream.h"
#include "core/formats/registry.h"
#include "core/io/cancel.h"
#include "core/io/descriptor_pool.h"
#include "core/io/error.h"
#include "core/io/inflate.h"
#include "core/io/per_thread.h"
#include "core/io/text.h"
#include "core/layouts/part_names.h"
#include "core/numerics/buffer.h"
#include "core/numerics/scan.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <chrono>
#include <cstring>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

/// Hands `sink` the output's bytes for a run of a tensor's elements, a chunk at a time.
void produceValues(const Checkpoint& checkpoint, const OutputTensor& tensor, std::uint64_t first,
    std::uint64_t count, const ChunkSink& sink)
{
    const auto& source = checkpoint.tensors[tensor.source];
    try {
        if (const auto tooLarge = streamValues(*source.array, tensor.dtype, first, count, sink)) {
            throw Error(fmt::format("{}: {} holds {}, which would overflow {}", checkpoint.path, source.path,
                            Datum(*tooLarge).text(), nameOf(tensor.dtype)),
                Remedy::ChooseDType);
        }
    } catch (const FormatError& error) {
        throw Error(fmt::format("{}: {} cannot be read: {}", checkpoint.path, source.path, error.what()));
    }
}

void addToWorkload(Workload& workload, const Checkpoint& checkpoint, TensorId id, std::uint64_t elements)
{
    workload.add(elements, isSplittable(checkpoint.array(id)));
}

[[noreturn]] void throwMismatch(const std::string& path, std::string_view what)
{
    throw Error(fmt::format("{}: nothing was written, because on reading it back {}", path, what));
}

/// The arrays of a written file, in the order of `tensors`, once their descriptions prove right.
std::vector<const Array*> arraysWritten(
    const Checkpoint& written, std::span<const OutputTensor> tensors, Target target)
{
    if (written.format->name != infoOf(target).name || !written.damage.empty()
        || written.tensors.size() != tensors.size()) {
        throwMismatch(written.path, "its index was not the one planned");
    }
    std::unordered_map<std::string_view, const Array*> arrayOf;
    for (const auto& tensor : written.tensors) {
        arrayOf[tensor.path] = tensor.array;
    }
    std::vector<const Array*> arrays;
    for (const auto& tensor : tensors) {
        const auto* array = arrayOf[target == Target::Npy ? std::string_view() : tensor.name];
        if (array == nullptr || array->absence() != nullptr || array->dtype != tensor.dtype
            || array->shape != tensor.shape) {
            throwMismatch(written.path, tensor.name + " was missing, or had another dtype or shape");
        }
        arrays.push_back(array);
    }
    return arrays;
}

bool isTakenPath(const std::string& path)
{
    return identityOf(path) || isSymbolicLink(path);
}

void checkFolder(const Plan& plan, const std::string& folder)
{
    if (isFile(folder)) {
        throw Error(folder + ": this is a file, and a folder is to be written");
    }
    for (const auto& companion : plan.companions) {
        if (const auto path = joinPath(folder, companion.name); isSameFile(path, companion.source.path)) {
            throw Error(path + ": this file is the input, or a part of it, and is never written over");
        }
    }
    if (isFile(joinPath(folder, "adapter_config.json"))
        && std::ranges::count(plan.companions, "adapter_config.json", &Companion::name) == 0) {
        throw Error(
            folder + ": this folder holds an adapter, which from_pretrained would apply to the output");
    }
}

/// Returns those that it made, the innermost first.
std::vector<std::string> makeMissingFolders(const std::string& folder)
{
    std::vector<std::string> missing;
    for (auto each = folder; !isTakenPath(each) && (missing.empty() || each != missing.back());
        each = folderOf(each)) {
        missing.push_back(each);
    }
    makeFolders(folder);
    return missing;
}

} // namespace

std::vector<std::string> checkOutputs(const Plan& plan, const std::string& path)
{
    const auto& checkpoint = *plan.survey->checkpoint;
    if (!plan.problems.empty()) {
        throw Error(plan.problems.front().text, plan.problems.front().remedy).at(checkpoint.path);
    }
    if (plan.options.makesFolder) {
        checkFolder(plan, path);
    }
    auto paths = outputPathsOf(plan, path);
    std::erase_if(paths, [](const std::string& each) { return !isTakenPath(each); });
    std::set<std::pair<std::uint64_t, std::uint64_t>> inputs;
    for (const auto& file : checkpoint.files()) {
        inputs.emplace(file->identity().device, file->identity().inode);
    }
    for (const auto& each : paths) {
        if (isFolder(each)) {
            throw Error(each + ": this is a folder; name a file in it");
        }
        if (const auto identity = identityOf(each);
            identity && inputs.contains({identity->device, identity->inode})) {
            throw Error(each + ": this file is the input, or a part of it, and is never written over");
        }
    }
    return paths;
}

Conversion::Conversion(Plan plan, std::string path, bool overwrites)
    : m_result{std::move(plan)}
    , m_path(std::move(path))
    , m_overwrites(overwrites)
{
}

Conversion::Status Conversion::status() const
{
    const std::scoped_lock lock(m_mutex);
    return {m_stage, m_progress == nullptr ? 1 : m_progress->fraction()};
}

void Conversion::runStage(
    std::string_view stage, const Progress& progress, double& seconds, const std::function<void()>& work)
{
    const auto show = [&](const Progress* shown) {
        const std::scoped_lock lock(m_mutex);
        m_stage = stage;
        m_progress = shown;
    };
    const auto start = std::chrono::steady_clock::now();
    show(&progress);
    try {
        throwIfCancelled();
        work();
    } catch (...) {
        show(nullptr);
        throw;
    }
    show(nullptr);
    seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void Conversion::requireFreeOutputs() const
{
    if (const auto existing = checkOutputs(m_result.plan, m_path); !existing.empty() && !m_overwrites) {
        throw Error("it exists already", Remedy::Overwrite).at(existing.front());
    }
}

/// The output gets fresh checksums, which would hide damage that the input's still show.
void Conversion::checkInput()
{
    auto& plan = m_result.plan;
    const auto checkpoint = plan.survey->checkpoint;
    if (checkpoint->checksums.empty() && !plan.options.skipsDamaged) {
        return;
    }
    std::unordered_set<TensorId> taken;
    for (const auto& tensor : plan.tensors) {
        taken.insert(tensor.source);
    }
    Scan scan(checkpoint, {true, [&](TensorId id) { return taken.contains(id); }, true});
    runStage("Checking the input", scan.progress(), m_result.verifySeconds, [&] { scan.run(); });

    std::vector<TensorId> corrupt;
    std::vector<std::string> doubts;
    for (const auto& finding : findingsOf(*plan.survey, scan.results().get())) {
        const bool isWrongSum = finding.code == FindingCode::ChecksumMismatch;
        if (taken.contains(finding.tensor) && (isWrongSum || finding.code == FindingCode::Unreadable)) {
            corrupt.push_back(finding.tensor);
        } else if (isWrongSum && finding.tensor == kNoTensor) {
            doubts.push_back(finding.seen);
        } else {
            continue;
        }
        if (!plan.options.skipsDamaged) {
            throw Error(finding.seen.substr(0, finding.seen.rfind('.')),
                plan.options.target == Target::Npy ? Remedy::None : Remedy::SkipDamaged)
                .at(checkpoint->path);
        }
    }
    if (!corrupt.empty()) {
        plan = planConversion(plan.survey, plan.options, corrupt);
        requireFreeOutputs();
    }
    plan.warnings.insert(plan.warnings.end(), doubts.begin(), doubts.end());
}

void Conversion::write(std::size_t firstFile, std::size_t endFile)
{
    auto& plan = m_result.plan;
    const auto& checkpoint = *plan.survey->checkpoint;
    struct Item {
        std::size_t file;
        const Layout::Range* range;
        const OutputTensor* tensor;
    };
    std::vector<Item> items;
    Workload workload;
    for (auto file = firstFile; file < endFile; ++file) {
        for (const auto& range : plan.files[file].layout.ranges) {
            items.push_back({file, &range, &plan.tensorsOf(plan.files[file])[range.tensor]});
            addToWorkload(workload, checkpoint, items.back().tensor->source, range.count);
        }
    }

    std::vector<std::uint32_t> crcs(workload.pieceCount());
    const auto writePiece = [&](const Piece& piece) {
        const auto& item = items[piece.item];
        const auto& range = *item.range;
        produceValues(checkpoint, *item.tensor, range.first + piece.first, piece.count,
            [&](std::uint64_t first, std::span<const std::byte> bytes) {
                if (range.crc) {
                    crcs[piece.index] = crc32Of(bytes, crcs[piece.index]);
                }
                m_outputs[item.file]->writeAt(
                    range.offset + (first - range.first) * elementBytes(item.tensor->dtype), bytes);
            });
    };
    const auto fillInCrc = [&](std::span<const Piece> pieces) {
        const auto& [file, range, tensor] = items[pieces.front().item];
        if (!range->crc) {
            return;
        }
        auto crc = range->crc->lead;
        for (const auto& piece : pieces) {
            crc = crc32Joined(crc, crcs[piece.index], piece.count * elementBytes(tensor->dtype));
        }
        for (const auto position : range->crc->positions) {
            std::memcpy(&plan.files[file].layout.literals[position], &crc, sizeof crc);
        }
    };

    runStage("Writing", workload.progress(), m_result.writeSeconds, [&] {
        for (auto file = firstFile; file < endFile; ++file) {
            m_outputs.emplace_back(std::make_unique<OutputFile>(m_result.paths[file]))
                ->reserve(plan.files[file].layout.sizeBytes);
        }
        workload.run({writePiece, [&] { checkpoint.verifyUnchanged(); }, fillInCrc});
        for (auto file = firstFile; file < endFile; ++file) {
            const auto& layout = plan.files[file].layout;
            for (const auto& place : layout.places) {
                m_outputs[file]->writeAt(
                    place.offset, std::string_view(layout.literals).substr(place.start, place.sizeBytes));
            }
        }
    });
}

/// Goes through the readers and not the layout, so that a fault of a writer shows too.
void Conversion::verify(std::size_t firstFile, std::size_t endFile)
{
    const auto& plan = m_result.plan;
    const auto& checkpoint = *plan.survey->checkpoint;
    const auto& last = plan.files[endFile - 1];
    const auto tensors =
        std::span(plan.tensors).first(last.first + last.count).subspan(plan.files[firstFile].first);
    Workload workload;
    for (const auto& tensor : tensors) {
        addToWorkload(workload, checkpoint, tensor.source, tensor.elements);
    }
    std::vector<const Array*> arrays;
    const auto comparePiece = [&](const Piece& piece) {
        thread_local auto& buffer = madeForThread<Buffer>();
        const auto& tensor = tensors[piece.item];
        const TensorReader reader(*arrays[piece.item]);
        produceValues(checkpoint, tensor, piece.first, piece.count,
            [&](std::uint64_t first, std::span<const std::byte> expected) {
                auto* found = buffer.reserve(expected.size());
                reader.read(first, expected.size() / reader.valueBytes(), found);
                if (std::memcmp(found, expected.data(), expected.size()) != 0) {
                    throwMismatch(m_path, tensor.name + " had other values");
                }
            });
    };

    runStage("Reading back", workload.progress(), m_result.verifySeconds, [&] {
        std::vector<CheckpointPtr> written;
        for (auto file = firstFile; file < endFile; ++file) {
            written.push_back(openCheckpoint(m_outputs[file]->readBack(), m_result.paths[file]));
            const auto found =
                arraysWritten(*written.back(), plan.tensorsOf(plan.files[file]), plan.options.target);
            arrays.insert(arrays.end(), found.begin(), found.end());
        }
        workload.run({comparePiece, [&] { checkpoint.verifyUnchanged(); }});
        for (const auto& each : written) {
            Scan checksums(each, {true, [](TensorId) { return false; }});
            checksums.run();
            if (!checksums.results()->wrongChecksums.empty()) {
                throwMismatch(each->path, "a checksum was wrong");
            }
        }
    });
}

void Conversion::commit()
{
    Progress progress;
    progress.total = m_outputs.size();
    runStage("Saving to disk", progress, m_result.syncSeconds, [&] {
        // All that is slow or likely to fail comes before the first shard takes its name.
        for (const auto& output : m_outputs) {
            output->sync();
            ++progress.done;
            throwIfCancelled();
        }
        requireFreeOutputs();
        std::vector<std::string> created;
        try {
            for (std::size_t i = 0; i < m_outputs.size(); ++i) {
                const bool isNew = !isTakenPath(m_result.paths[i]);
                m_outputs[i]->commit();
                if (isNew) {
                    created.push_back(m_result.paths[i]);
                }
            }
        } catch (const Error&) {
            std::ranges::for_each(created, removeFile);
            throw;
        }
    });
}

void Conversion::writeCompanions()
{
    constexpr std::uint64_t kStepBytes = 1 << 20;
    for (const auto& [name, source, text] : m_result.plan.companions) {
        auto& output = *m_outputs.emplace_back(std::make_unique<OutputFile>(joinPath(m_path, name)));
        if (!text.empty()) {
            output.append(text);
            continue;
        }
        FilePtr file;
        try {
            file = source.open();
        } catch (const Error& error) {
            throw error.at(source.path);
        }
        for (std::uint64_t done = 0; done < file->size(); done += kStepBytes) {
            throwIfCancelled();
            output.append(file->readString(done, std::min(kStepBytes, file->size() - done)));
        }
        file->verifyUnchanged();
    }
}

/// Another form of the same output, from an earlier conversion, may be what a library loads.
void Conversion::warnOfOlderWeights()
{
    const std::set<std::string> written(m_result.paths.begin(), m_result.paths.end());
    const auto path = weightsPathOf(m_result.plan, m_path);
    const auto folder = path.substr(0, path.size() - fileNameOf(path).size());
    std::vector<std::string> older;
    try {
        for (const auto& name : listFolder(folderOf(path))) {
            const bool isRival = m_result.plan.options.makesFolder && weightsNameOf(unshardedName(name));
            if ((isRival || unshardedName(name) == unshardedName(fileNameOf(m_result.paths.front())))
                && !written.contains(folder + name)) {
                older.push_back(name);
            }
        }
    } catch (const Error& error) {
        m_result.plan.warnings.push_back(
            fmt::format("Older weights beside the output were not looked for: {}.", error.what()));
    }
    if (m_result.plan.files.size() > 1 && isFile(path)) {
        m_result.plan.warnings.push_back(
            fmt::format("{} is still there, and transformers would load it instead of the shards.", path));
        std::erase(older, fileNameOf(path));
    }
    if (!older.empty()) {
        std::ranges::stable_partition(older, [](const std::string& name) { return name.ends_with(".json"); });
        m_result.plan.warnings.push_back(
            fmt::format("Files of an earlier save are still there: {}. Remove them, since a loader that "
                        "finds an index may read its stale shards.",
                listed(older, 2)));
    }
}

ConversionResult Conversion::run()
{
    requireFreeOutputs();
    checkInput();
    m_result.paths = outputPathsOf(m_result.plan, m_path);
    const auto newFolders =
        m_result.plan.options.makesFolder ? makeMissingFolders(m_path) : std::vector<std::string>();
    try {
        // Each open output takes two descriptors while it is read back.
        const auto batch = std::max<std::size_t>(descriptorLimit() / 8, 1);
        for (std::size_t first = 0, count = m_result.plan.files.size(); first < count; first += batch) {
            for (auto file = first - std::min(first, batch); file < first; ++file) {
                m_outputs[file]->setAside();
            }
            write(first, std::min(first + batch, count));
            verify(first, std::min(first + batch, count));
        }
        if (m_result.plan.files.size() > 1) {
            m_outputs.emplace_back(std::make_unique<OutputFile>(m_result.paths[m_result.plan.files.size()]))
                ->append(shardIndexOf(m_result.plan, m_result.paths));
        }
        writeCompanions();
        commit();
    } catch (...) {
        m_outputs.clear();
        std::ranges::for_each(newFolders, removeFile);
        throw;
    }
    m_outputs.clear();
    warnOfOlderWeights();
    return std::move(m_result);
}

} // namespace ckptview
