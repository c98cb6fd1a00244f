#include "core/analysis/pattern.h"
#include "core/convert/conversion.h"
#include "core/formats/format_table.h"
#include "core/formats/registry.h"
#include "core/formats/tensor_listing.h"
#include "core/io/cancel.h"
#include "core/io/inflate.h"
#include "core/io/process.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"
#include "core/numerics/workload.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QScopeGuard>
#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <cmath>
#include <cstring>
#include <map>

using namespace ckptview;
using namespace ckptview::test;

Q_DECLARE_METATYPE(ckptview::ConvertOptions)

namespace {

struct PlacedTensor {
    std::string path;
    Shape shape{1};
    /// Float32; zeros if there are none.
    std::vector<float> values;
};

/// A checkpoint of nested dicts, as if it had been read from a file.
SurveyPtr surveyHolding(const std::vector<PlacedTensor>& tensors)
{
    const auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->path = "made.pt";
    checkpoint->format = &formatNamed("pytorch");
    auto& values = checkpoint->values;
    std::map<std::string_view, ValueId> dicts{{"", checkpoint->rootId = values.addDict()}};
    const std::function<ValueId(std::string_view)> dictAt = [&](std::string_view path) {
        if (!dicts.contains(path)) {
            const auto parent = dictAt(beforeLast(path, '/'));
            values.put(parent, std::string(lastPart(path, '/')), dicts[path] = values.addDict());
        }
        return dicts[path];
    };
    for (const auto& [path, shape, numbers] : tensors) {
        std::string bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float));
        bytes.resize(elementCount(shape) * sizeof(float));
        values.put(dictAt(beforeLast(path, '/')), std::string(lastPart(path, '/')),
            values.addTensor(stridedArray(DType::Float32, shape, {memorySource(bytes)})));
    }
    listTensors(*checkpoint);
    return surveyOf(checkpoint);
}

SurveyPtr surveyAt(const std::string& path)
{
    return surveyOf(openCheckpoint(path));
}

ConversionResult convertTo(
    const std::string& out, const SurveyPtr& survey, ConvertOptions options = {}, bool force = false)
{
    options.target = targetOfExtension(out).value();
    return Conversion(planConversion(survey, options), out, force).run();
}

/// "path>name", with a "?" for a guess.
QString pairsOf(const Plan& plan)
{
    QStringList pairs;
    for (const auto& tensor : plan.tensors) {
        pairs << QString::fromStdString(plan.survey->checkpoint->tensors[tensor.source].path + ">"
            + tensor.name + (tensor.isGuess ? "?" : ""));
    }
    return pairs.join(' ');
}

QString namesIn(const ScratchFolder& folder)
{
    return QString::fromStdString(joined(listFolder(folder.path(".")), " "));
}

/// A laid-out file whose values are all zero, so that one of many gigabytes costs nothing.
class HollowFile final : public ByteSource {
public:
    explicit HollowFile(Layout layout)
        : m_layout(std::move(layout))
    {
    }
    std::uint64_t size() const override { return m_layout.sizeBytes; }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        std::memset(out.data(), 0, out.size());
        for (const auto& place : m_layout.places) {
            const auto begin = std::max(offset, place.offset);
            const auto end = std::min(offset + out.size(), place.offset + place.sizeBytes);
            if (begin < end) {
                std::memcpy(&out[begin - offset], &m_layout.literals[place.start + begin - place.offset],
                    end - begin);
            }
        }
    }

    Layout m_layout;
};

} // namespace

class TestConvert : public QObject {
    Q_OBJECT

private slots:
    void keepsEveryValue_data()
    {
        QTest::addColumn<QString>("input");
        QTest::addColumn<QString>("output");
        QTest::addColumn<QString>("exclude");
        for (const auto* output : {"out.safetensors", "out.pth", "out.ckpt", "out.npz"}) {
            for (const auto* input : {"pytorch/views.pt", "pytorch/sparse.pt", "pytorch/quantized.pt",
                     "pytorch/deflated.pt", "mindspore/sliced.ckpt", "gguf/layers.gguf", "onnx/cnn.onnx",
                     "folders/safetensors_shards"}) {
                QTest::addRow("%s to %s", input, output) << input << output << "meta|conjugated";
            }
        }
        QTest::newRow("every dtype of torch") << "pytorch/dtypes.pt" << "out.pth" << "float4";
    }

    void keepsEveryValue()
    {
        QFETCH(QString, input);
        QFETCH(QString, output);
        QFETCH(QString, exclude);
        const ScratchFolder folder;
        const auto survey = surveyAt(fixture(input.toStdString()));
        const auto path = folder.path(output.toStdString());

        const auto result = convertTo(path, survey, {.exclude = exclude.toStdString()});

        const auto written = openCheckpoint(path);
        QCOMPARE(complaintsOf(*written), "");
        QCOMPARE(written->sizeOnDiskBytes(), result.plan.sizeBytes());
        const Pattern excluded(exclude.toStdString());
        for (const auto id : survey->model().tensors) {
            const auto& name = *survey->nameOf(id);
            const auto found = written->find(name);
            QCOMPARE(found.has_value(), !excluded.isFoundIn(name));
            if (found) {
                QCOMPARE(written->array(*found).shape, survey->checkpoint->array(id).shape);
                QCOMPARE(valueBytesOf(written->array(*found)), valueBytesOf(survey->checkpoint->array(id)));
            }
        }
    }

    void joinsChecksumsOfALargeTensor()
    {
        const ScratchFolder folder;
        std::vector<float> values(Workload::kPieceElements + 5);
        values.front() = 1;
        values.back() = 2;

        convertTo(folder.path("out.npz"), surveyHolding({{"w", {values.size()}, values}}));

        const auto written = openCheckpoint(folder.path("out.npz"));
        const auto bytes = written->checksums.at(0).bytes->whole();
        QCOMPARE(written->checksums.at(0).crc, crc32Of(std::as_bytes(std::span(bytes))));
        QCOMPARE(TensorReader(written->array(tensorIdAt(0))).readDoubles(values.size() - 2, 2),
            (std::vector{0.0, 2.0}));
    }

    void keepsTiesInPyTorch()
    {
        const ScratchFolder folder;
        convertTo(folder.path("out.pt"), surveyAt(fixture("pytorch/views.pt")), {.filter = "base|tied"});
        const auto written = openCheckpoint(folder.path("out.pt"));
        QCOMPARE(written->tensors.at(1).tiedTo, TensorId{0});
    }

    void laysOutTensorsPastFourGigabytes()
    {
        constexpr std::uint64_t kElements = (5ULL << 30) + 1;
        const std::vector<OutputTensor> tensors{
            {tensorIdAt(0), "large", DType::UInt8, {kElements}, kElements, false, tensorIdAt(0)},
            {tensorIdAt(1), "after", DType::Float32, {3}, 3, false, tensorIdAt(1)}};
        // Ten full slices of 512 MiB, one of a byte, and the small tensor.
        QCOMPARE(layOutMindSpore(tensors).ranges.size(), 12U);
        for (const auto& range : layOutTorch(tensors).ranges) {
            QCOMPARE(range.offset % 64, 0U);
        }
        for (const auto& layout : {layOutTorch(tensors), layOutNpz(tensors), layOutMindSpore(tensors),
                 layOutSafetensors(tensors, {})}) {
            const auto written = openCheckpoint(std::make_shared<HollowFile>(layout), "large");
            QCOMPARE(complaintsOf(*written), "");
            QCOMPARE(pathsPresent(*written), (QStringList{"after", "large"}));
            QCOMPARE(written->array(*written->find("large")).shape, Shape{kElements});
        }
    }

    void castsToNearestEven()
    {
        const ScratchFolder folder;
        // bfloat16 steps by 2^-7 above 1, so both are halfway.
        const auto survey = surveyHolding({{"w", {3}, {1 + 0x1p-8F, 1 + 0x3p-8F, INFINITY}}});
        convertTo(folder.path("out.pt"), survey, {.dtype = DType::BFloat16});
        QCOMPARE(TensorReader(openCheckpoint(folder.path("out.pt"))->array(tensorIdAt(0))).readDoubles(0, 3),
            (std::vector<double>{1, 1 + 0x1p-6, INFINITY}));
    }

    void namesTensors_data()
    {
        QTest::addColumn<QString>("paths");
        QTest::addColumn<ConvertOptions>("options");
        QTest::addColumn<QString>("pairs");
        const auto row = [](const char* name, const char* paths, const ConvertOptions& options,
                             const char* pairs) { QTest::newRow(name) << paths << options << pairs; };
        row("a wrapper goes", "module.a.bias", {}, "module.a.bias>a.bias");
        row("a wrapper stays", "module.a.bias", {.keepsPrefix = true}, "module.a.bias>module.a.bias");
        row("renames apply in order", "a.bias", {.renames = {"^(a)=\\1\\1", "aa=b"}}, "a.bias>b.bias");
        row("patterns choose", "a.x a.y b.x", {.filter = "^a", .exclude = "y"}, "a.x>a.x");
        row("a batch norm is certain, even with its statistics left out",
            "n.weight n.bias n.running_mean n.num_batches_tracked",
            {.exclude = "mean", .naming = Naming::MindSpore}, "n.weight>n.gamma n.bias>n.beta");
        row("another norm is a guess", "n.weight n.bias", {.naming = Naming::MindSpore},
            "n.weight>n.gamma? n.bias>n.beta?");
        row("a batch converts whole", "images/0 images/1 labels", {},
            "images/0>images.0 images/1>images.1 labels>labels");
        row("weights beside data do not", "model/a.bias stats/0", {}, "model/a.bias>a.bias");
        row("all tensors on request", "model/a.bias stats/0", {.takesAll = true},
            "model/a.bias>model.a.bias stats/0>stats.0");
        row("an average is completed from the model", "model/a.bias model/b.running_mean ema/a.bias",
            {.takesAverage = true}, "ema/a.bias>a.bias model/b.running_mean>b.running_mean");
        row("an AveragedModel loses its wrapper", "model/a.bias swa/n_averaged swa/module.a.bias",
            {.takesAverage = true}, "swa/module.a.bias>a.bias");
        row("an average without dots gets them back", "model.net.a.bias model_ema.netabias",
            {.takesAverage = true}, "model_ema.netabias>model.net.a.bias");
        row("an average by position is a guess", "model/a.bias model/b.bias ema/shadow/0 ema/shadow/1",
            {.takesAverage = true}, "ema/shadow/0>a.bias? ema/shadow/1>b.bias?");
    }

    void namesTensors()
    {
        QFETCH(QString, paths);
        QFETCH(ConvertOptions, options);
        std::vector<PlacedTensor> tensors;
        for (const auto& path : paths.split(' ')) {
            tensors.push_back({path.toStdString()});
        }
        QTEST(pairsOf(planConversion(surveyHolding(tensors), options)), "pairs");
    }

    void reportsWhatItLeavesBehind()
    {
        const auto plan = planConversion(surveyAt(fixture("pytorch/training.pt")), {});
        const auto left = [&](const char* what) {
            return std::ranges::find(plan.leftBehind, what, &LeftBehind::what);
        };
        QVERIFY(left("epoch") != plan.leftBehind.end());
        QVERIFY(left("optimizer") != plan.leftBehind.end());
        // A step and two moments for each of six parameters.
        QCOMPARE(left("optimizer")->tensors, 18U);
    }

    void refusesAndWritesNothing_data()
    {
        QTest::addColumn<QString>("input");
        QTest::addColumn<QString>("output");
        QTest::addColumn<ConvertOptions>("options");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* name, const char* input, const char* output,
                             const ConvertOptions& options, const char* cause) {
            QTest::newRow(name) << input << output << options << cause;
        };
        row("a meta tensor", "views.pt", "o.pt", {}, "meta: no values");
        row("a dtype that the target lacks", "dtypes.pt", "o.npz", {.filter = "bfloat"}, "has no bfloat16");
        row("a collision", "layers.pt", "o.pt", {.renames = {"\\d="}}, "both be named layer.weight");
        row("an empty name", "layers.pt", "o.pt", {.renames = {"layer0.*="}}, "the name is empty");
        row("a bad pattern", "layers.pt", "o.pt", {.filter = "("}, "not a valid regular expression");
        row("nothing chosen", "layers.pt", "o.pt", {.filter = "x{9}"}, "leave no tensor");
        row("no average", "layers.pt", "o.pt", {.takesAverage = true}, "no EMA weights");
        row("shards of a zip", "layers.pt", "o.pt", {.maxShardBytes = 1}, "only safetensors");
        row("a lost storage", "lost_storage.pt", "o.pt", {}, "damaged");
    }

    void refusesAndWritesNothing()
    {
        QFETCH(QString, input);
        QFETCH(QString, output);
        QFETCH(ConvertOptions, options);
        QFETCH(QString, cause);
        const ScratchFolder folder;
        const auto survey = surveyAt(fixture("pytorch/" + input.toStdString()));
        VERIFY_CONTAINS(
            errorOf([&] { convertTo(folder.path(output.toStdString()), survey, options); }), cause);
        QCOMPARE(namesIn(folder), "");
    }

    void doesNotHideAWrongChecksum()
    {
        const ScratchFolder folder;
        const auto whole = openCheckpoint(fixture("pytorch/layers.pt"));
        auto bytes = contentsOf(whole->path);
        bytes.at(bytes.find(valueBytesOf(whole->array(tensorIdAt(1))))) ^= 1;
        const auto survey = surveyAt(folder.write("hit.pt", bytes));

        VERIFY_CONTAINS(errorOf([&] { convertTo(folder.path("o.npz"), survey); }), "layer1.weight");
        convertTo(folder.path("o.npz"), survey, {.skipsDamaged = true});

        QCOMPARE(pathsPresent(*openCheckpoint(folder.path("o.npz"))),
            (QStringList{"layer0.weight", "layer2.weight"}));
    }

    void writesShardsAndTheirIndex()
    {
        const ScratchFolder folder;
        // Three tensors of 2,400 bytes.
        convertTo(folder.path("m.safetensors"), surveyAt(fixture("pytorch/layers.pt")),
            {.maxShardBytes = parseByteSize("4.8kB")});
        QCOMPARE(namesIn(folder),
            "m-00001-of-00002.safetensors m-00002-of-00002.safetensors m.safetensors.index.json");
        const auto written = openCheckpoint(folder.path("m.safetensors.index.json"));
        QCOMPARE(pathsPresent(*written).size(), 3);
        QCOMPARE(written->metadataValue("total_size"), Datum(7200));
    }

    void neverWritesOverAShardOfItsInput()
    {
        const ScratchFolder folder;
        const auto input = folder.copy("folders/safetensors_shards");
        const auto shard = joinPath(input, "model-00002-of-00002.safetensors");
        VERIFY_CONTAINS(errorOf([&] { convertTo(shard, surveyAt(input), {}, true); }), "never written over");
    }

    void leavesAnExistingFileUntilItSucceeds()
    {
        const ScratchFolder folder;
        const auto path = folder.write("out.pt", "mine");
        const auto survey = surveyHolding({{"w", {4000}, {70000}}});

        QVERIFY(remedyOf([&] { convertTo(path, survey); }) == Remedy::Overwrite);
        VERIFY_CONTAINS(
            errorOf([&] { convertTo(path, survey, {.dtype = DType::Float16}, true); }), "w holds 70000");
        {
            std::stop_source stop;
            stop.request_stop();
            const CancelScope scope(stop.get_token());
            QCOMPARE(errorOf([&] { convertTo(path, survey, {}, true); }), "cancelled");
        }
#ifndef _WIN32
        QString noRoom;
        {
            prepareProcess();
            rlimit usual{};
            getrlimit(RLIMIT_FSIZE, &usual);
            const auto restore = qScopeGuard([&] { setrlimit(RLIMIT_FSIZE, &usual); });
            const rlimit small{1000, usual.rlim_max};
            setrlimit(RLIMIT_FSIZE, &small);
            noRoom = errorOf([&] { convertTo(path, survey, {}, true); });
        }
        VERIFY_CONTAINS(noRoom, "cannot write");
#endif
        QCOMPARE(namesIn(folder), "out.pt");
        QCOMPARE(contentsOf(path), "mine");

        convertTo(path, survey, {}, true);
        QCOMPARE(pathsPresent(*openCheckpoint(path)), QStringList{"w"});
    }

    void catchesAFaultyLayoutOnReadingBack()
    {
        const ScratchFolder folder;
        auto plan = planConversion(surveyHolding({{"a", {1}, {1}}, {"b", {1}, {2}}}), {});
        auto& ranges = plan.files.at(0).layout.ranges;
        std::swap(ranges.at(0).offset, ranges.at(1).offset);
        VERIFY_CONTAINS(
            errorOf([&] { Conversion(plan, folder.path("out"), false).run(); }), "had other values");
        QCOMPARE(namesIn(folder), "");
    }

    void widensOneTensorForNumPy()
    {
        const ScratchFolder folder;
        const auto survey = surveyAt(fixture("pytorch/dtypes.pt"));
        Conversion(planTensor(survey, findTensor(*survey, "bfloat16")), folder.path("t.npy"), false).run();
        const auto written = openCheckpoint(folder.path("t.npy"));
        QCOMPARE(written->array(tensorIdAt(0)).dtype, DType::Float32);
        QCOMPARE(TensorReader(written->array(tensorIdAt(0))).readDoubles(2, 2), (std::vector{-2.5, 96.0}));
    }
};

CKPTVIEW_TEST(TestConvert)
#include "convert_test.moc"
