#include "tests/fuzz/protocol_targets.h"

#include "core/analysis/runs/errands.h"
#include "core/io/error.h"
#include "core/remote/frames.h"
#include "core/remote/store_errands.h"
#include "core/report/errands.h"

#include <cstdlib>

namespace ckptview::fuzz {
namespace {

constexpr std::string_view kRoot = "ssh://h";

template <class T>
void readAs(std::string_view payload)
{
    const auto again = toWire(fromWire<T>({payload, kRoot}));
    // A wide number is rounded by its first journey.
    const auto settled = toWire(fromWire<T>({again, kRoot}));
    if (settled.size() != toWire(fromWire<T>({settled, kRoot})).size()) {
        std::abort();
    }
}

struct Shaped {
    void (*read)(std::string_view);
    std::string seed;
};

template <class T>
Shaped shapeOf(const T& example)
{
    return {readAs<T>, toWire(example)};
}

/// Between them, these hold every type that travels. A frame's id chooses one.
const std::vector<Shaped>& shapes()
{
    static const auto all = [] {
        const std::string path = "ssh://h/a";
        const Datum datum = Datum::Map{{"a", Datum::List{1, 0.1, "b", true, Blank::None}}};
        const RunLayout layout{path, path, {"1.pt"}, {path}};
        const std::vector<TensorMeasure> tensors{{"w", {0.1, 2}}};
        return std::vector<Shaped>{
            shapeOf(
                Rehearsal{{{path, Entry{"a"}}}, {{path, {{"b"}}}}, {{path, {{1, 2, 9, 4}, {{1, "abc"}}}}}}),
            shapeOf(std::tuple(layout, PlaceEntry{.path = path}, PathKind::Run, ByteRange{1, 2})),
            shapeOf(std::tuple(
                ScanRequest{.wanted = {TensorId{1}}}, ScanNews{{1, 2}, {{TensorId{1}, Statistics{3}}}})),
            shapeOf(DiffNews{{}, {{1, {.difference = Difference{2}}}}}),
            shapeOf(std::tuple(AdamTerms(), AdamSums(), AdapterUpdate{"w"})),
            shapeOf(std::tuple(
                PointQuery{path}, RunOptions(), PointNews{true, RunPoint{.path = path, .step = datum}})),
            shapeOf(std::tuple(
                MeasuredPaths{{{.tensors = tensors}}, MeasuredPaths::Fault()}, StepDistance{1, path, path})),
            shapeOf(std::tuple(
                LogsKnown(), LogNews{{path}, {{}}, {{{"loss", path, {}, {1}, {0.5}}}, {{}}}, {0}})),
            shapeOf(WindowRequest{{{}, PlanRecipe()}, {2, 3}, {{0}, {1}, {0, 0}}}),
            shapeOf(std::tuple(Distribution{.byExponent = {{-3, 1}}}, ChannelNorms(), Change{{1}, datum},
                MagnitudeSample(), ReducedPlane())),
        };
    }();
    return all;
}

void readFrame(const Frame& frame)
{
    if (frame.kind == Frame::Kind::Failure) {
        throwFailure({frame.payload, kRoot});
    }
    try {
        shapes()[frame.id % shapes().size()].read(frame.payload);
    } catch (const Error& error) {
        if (!error.isOutage()) {
            std::abort();
        }
    }
}

} // namespace

void openStream(const SourcePtr& bytes)
{
    const auto stream = bytes->whole();
    // Without its framing too, so that a change of length does not end every input early.
    if (!stream.empty() && stream.front() != '\n') {
        readFrame({Frame::Kind::Answer, static_cast<unsigned char>(stream.front()), stream.substr(1)});
    }
    std::size_t done = 0;
    FrameReader frames([&](std::span<char> out) {
        const auto count = stream.copy(out.data(), 1 + done % 61, done);
        done += count;
        return count;
    });
    frames.nextGreeting();
    while (const auto frame = frames.next()) {
        readFrame(*frame);
    }
}

std::vector<std::string> streamSeeds()
{
    std::vector<std::string> seeds{greeting()
        + bytesOf({Frame::Kind::Failure, 1, toWire(0U, 1U, 2U, std::string("a"), std::string("b"))})};
    for (std::uint32_t id = 0; id < shapes().size(); ++id) {
        seeds.push_back(greeting() + bytesOf({Frame::Kind::Answer, id, shapes()[id].seed}));
        seeds.push_back(static_cast<char>(id) + shapes()[id].seed);
    }
    return seeds;
}

} // namespace ckptview::fuzz
