#include "tests/fuzz/log_targets.h"

#include "core/io/byte_cursor.h"
#include "core/io/file_source.h"
#include "core/logs/crc32c.h"
#include "core/logs/settings_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace ckptview::fuzz {
namespace {

using namespace std::string_literals;

void require(bool holds, std::string_view promise)
{
    if (!holds) {
        fmt::print(stderr, "Not so: {}\n", promise);
        std::abort();
    }
}

bool areSameNumbers(const std::vector<double>& a, const std::vector<double>& b)
{
    return std::ranges::equal(
        a, b, [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

bool isSameCurve(const Curve& a, const Curve& b)
{
    return a.name == b.name && a.axis == b.axis && a.steps == b.steps && areSameNumbers(a.values, b.values)
        && areSameNumbers(a.epochs, b.epochs);
}

void readWholeAndInPieces(const std::string& name, const std::string& bytes)
{
    const auto whole = readLog(name, *memorySource(bytes));
    for (const auto& curve : whole.curves) {
        const auto& steps = curve.steps;
        require(!steps.empty() && steps.size() == curve.values.size(), "each step has a value");
        require(curve.epochs.empty() || curve.epochs.size() == steps.size(),
            "each step has an epoch, or none has");
        require(
            std::ranges::all_of(steps, [](double step) { return std::isfinite(step); }), "steps are finite");
        require(std::ranges::adjacent_find(steps, std::greater_equal<>()) == steps.end(), "steps rise");
    }
    LogReader reader(name);
    reader.readOn(*memorySource(bytes.substr(0, maskedCrc32c(bytes) % (bytes.size() + 1))));
    reader.log();
    reader.readOn(*memorySource(bytes));
    const auto pieced = reader.log();
    require(std::ranges::equal(whole.curves, pieced.curves, isSameCurve), "two pieces give the same curves");
    require(
        std::ranges::equal(whole.problems, pieced.problems, {}, &LogProblem::message, &LogProblem::message),
        "two pieces give the same problems");
}

std::string recordOf(std::string_view event)
{
    std::string record;
    appendLittleEndian(record, std::uint64_t{event.size()});
    appendLittleEndian(record, maskedCrc32c(record));
    record += event;
    appendLittleEndian(record, maskedCrc32c(event));
    return record;
}

/// Few mutations keep a record's length and checksums right, and no others reach the protobuf parser.
std::string withRightChecksums(std::string_view bytes)
{
    std::string records;
    while (bytes.size() > 12) {
        const auto event = bytes.substr(12, loadAt<std::uint64_t>(bytes, 0));
        records += recordOf(event);
        bytes.remove_prefix(std::min(bytes.size(), event.size() + 16));
    }
    return records;
}

/// A length-delimited protobuf field of under 128 bytes.
std::string fieldOf(int number, const std::string& bytes)
{
    return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

} // namespace

void openEvents(const SourcePtr& bytes)
{
    readWholeAndInPieces("events.out.tfevents.1", bytes->whole());
    readWholeAndInPieces("events.out.tfevents.1", withRightChecksums(bytes->whole()));
}

void openCsv(const SourcePtr& bytes)
{
    for (const auto* name : {"metrics.csv", "other.csv"}) {
        readWholeAndInPieces(name, bytes->whole());
    }
}

void openJsonLines(const SourcePtr& bytes)
{
    for (const auto* name : {"metrics.jsonl", "log.txt", "trainer_state.json"}) {
        readWholeAndInPieces(name, bytes->whole());
    }
}

void openSettings(const SourcePtr& bytes)
{
    for (const auto* name : {"hparams.yaml", "args.json"}) {
        for (const auto& setting : readSettingsFile(name, *bytes).values) {
            setting.second.text();
        }
    }
}

std::vector<std::string> eventSeeds()
{
    std::vector<std::string> seeds{
        FileSource::open(CKPTVIEW_SOURCE_DIR "/tests/fixtures/files/runs/events.out.tfevents.1")->whole()};
    // TensorFlow's scalars are tensors: a float, a double, an integer and a half.
    for (const auto& tensor : {"\x08\x01" + fieldOf(4, "\0\0\0?"s), "\x08\x02" + fieldOf(6, "12345678"),
             "\x08\x09" + fieldOf(10, "\x07"), "\x08\x13" + fieldOf(13, "\x80\x78")}) {
        const auto shape = fieldOf(2, fieldOf(2, "\x08\x01"));
        const auto value =
            fieldOf(1, "loss") + fieldOf(8, tensor + shape) + fieldOf(9, fieldOf(1, fieldOf(1, "scalars")));
        seeds.push_back(recordOf("\x10\x05" + fieldOf(5, fieldOf(1, value))));
    }
    return seeds;
}

std::vector<std::string> csvSeeds()
{
    return {
        "epoch,step,train_loss,val_loss\n0,9,0.5,\n0,9,,0.75\n1,19,nan,\n1,19,,tensor(0.5)\n",
        "   epoch,  train/box_loss\n       1,  0.5\nepoch,lr\n2,1e-3\n",
        "epoch,step,loss\n0,-1e308,1\n0,1e308,2\n1,0,3\n1,1,4\n",
        "\xef\xbb\xbfsep=;\r\n\"step\";\"a;b\"\r\n1;0,5\r\n2;None",
        "\xff\xfes\0t\0e\0p\0\t\0=\xd8\0\xde\n\0001\0\t\0002\0\n\0"s,
    };
}

std::vector<std::string> jsonLinesSeeds()
{
    return {
        "Started\n{\"step\": 1, \"epoch\": 0, \"val\": {\"loss\": NaN}}\n{\"step\": 1, \"epoch\": 1, \"a\": "
        "\"-inf\"}\n",
        "{\n\"log_history\": [{\"step\": 10, \"epoch\": 0.5, \"loss\": 2.5}, {\"step\": 20, \"eval_loss\": "
        "1}]}",
        R"({"epoch": [1, 2], "loss": [0.5, 0.25, null]})",
        R"([{"_step": 1, "loss": 1e-3}])",
    };
}

std::vector<std::string> settingsSeeds()
{
    return {
        "lr: 1.0e-3\nname: 'a'\nbetas: !!python/tuple [0.9, .inf]\nact: !!python/name:torch.relu ''\nnone: "
        "~\n",
        "%YAML 1.2\n---\na: &a {b: [1, {c: true}]}\n<<: *a\n? [x]\n: |\n  text\nring: &r\n- *r\n- "
        "\"\\u00e9\"\n",
        R"({"lr": 0.1, "layers": [{"width": 8}, [1, 2]], "name": null})",
    };
}

} // namespace ckptview::fuzz
