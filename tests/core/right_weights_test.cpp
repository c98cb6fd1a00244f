#include "core/layouts/opening.h"
#include "tests/support/command_line.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QJsonArray>

using namespace ckptview;
using namespace ckptview::test;

/// `convert` and `diff` take the weights that the library itself would, under names that it loads.
class TestRightWeights : public QObject {
    Q_OBJECT

    std::unique_ptr<ScratchFolder> m_scratch;

    static std::string meaning(const std::string& name) { return fixture("meaning/" + name); }

    /// Gives the output's path; no file is there after a refusal.
    std::string converted(
        const std::string& input, const std::string& output, std::vector<std::string> options = {}) const
    {
        options.insert(options.begin(), {"convert", input, m_scratch->path(output)});
        runCli(options);
        return m_scratch->path(output);
    }

private slots:
    void init() { m_scratch = std::make_unique<ScratchFolder>(); }

    void takesTheAverageOrTheTrainedWeights_data()
    {
        QTest::addColumn<std::string>("name");
        for (const std::string name : {"lightning", "mmengine", "mmcv", "ema_pytorch"}) {
            QTest::newRow(name.c_str()) << name;
        }
    }

    void takesTheAverageOrTheTrainedWeights()
    {
        QFETCH(std::string, name);
        const auto input = meaning(name + ".ckpt");
        const auto average = tensorsIn(meaning(name + ".average.pt"));
        const auto trained = tensorsIn(meaning(name + ".trained.pt"));
        QVERIFY(average != trained);

        QCOMPARE(tensorsIn(converted(input, "average.pt", {"--ema"})), average);
        QCOMPARE(infoOn(input).value("model")["parameters"].toInt(), 6 + 6 + 9);
        // These two put the average where the model is loaded from.
        const bool isSwapped = name == "lightning" || name == "mmengine";
        QCOMPARE(tensorsIn(converted(input, "model.pt")), isSwapped ? average : trained);
        if (isSwapped) {
            const auto* aside = name == "lightning" ? "current_model_state" : "ema_state_dict";
            QCOMPARE(tensorsIn(converted(input, "trained.pt", {"--model", aside})), trained);
        }
    }

    void refusesAnAverageThatIsNone_data()
    {
        QTest::addColumn<QString>("words");
        QTest::newRow("counters_only.pt") << "only the average's counters";
        QTest::newRow("ema_attention.pt") << "no EMA weights";
    }

    void refusesAnAverageThatIsNone()
    {
        QFETCH(QString, words);
        const auto input = meaning(QTest::currentDataTag());

        const auto refusal = runCli({"convert", input, m_scratch->path("out.pt"), "--ema"});

        QCOMPARE(refusal.status, 2);
        VERIFY_CONTAINS(refusal.errors, words);
        QCOMPARE(infoOn(input).value("model")["parameters"].toInt(), 6 + 6 + 9);
    }

    void aWholeQuantizedModuleHasTheTensorsOfItsStateDict()
    {
        for (const std::string name : {"quantized_static", "quantized_dynamic"}) {
            const auto state = tensorsIn(meaning(name + ".state.pt"));
            QVERIFY(state.filter("qint8").size() >= 2);
            QCOMPARE(tensorsIn(meaning(name + ".pt")), state);
            QCOMPARE(tensorsIn(converted(meaning(name + ".pt"), name + ".pt")),
                tensorsIn(converted(meaning(name + ".state.pt"), name + ".state.pt")));
        }
    }

    void keepsTheVersionsOfModulesOrWarns()
    {
        const auto output = openCheckpoint(converted(meaning("versions.pt"), "out.pt"));
        QStringList versions;
        for (const auto& [module, entry] : output->root().part(State)["_metadata"].members()) {
            versions << QString::fromStdString(module + "=" + entry["version"].label());
        }
        versions.removeDuplicates();
        // The Sequential, the layer of version 3 and the BatchNorm, without DataParallel's prefix.
        QCOMPARE(versions.join(' '), "=1 0=3 1=2");

        VERIFY_CONTAINS(
            runCli({"convert", meaning("versions.pt"), m_scratch->path("out.safetensors"), "--json"}).output,
            "versions of modules");
    }

    void stripsTheWrapperOfACompiledLayer()
    {
        QVERIFY(pathsPresent(*openCheckpoint(meaning("compiled.pt"))).contains("0._orig_mod.weight"));
        QCOMPARE(pathsPresent(*openCheckpoint(converted(meaning("compiled.pt"), "out.pt"))).join(' '),
            "0.bias 0.weight 1.bias 1.weight");
    }

    void namesAreThoseOfMindSporesOwnLayers()
    {
        const auto theirs = fixture("mindspore_meaning/volume.ckpt");
        QCOMPARE(pathsPresent(
                     *openCheckpoint(converted(meaning("volume.pt"), "out.ckpt", {"--names", "mindspore"}))),
            pathsPresent(*openCheckpoint(theirs)));

        auto ours = pathsPresent(*openCheckpoint(meaning("volume.pt")));
        ours.removeOne("bn.num_batches_tracked");
        QCOMPARE(pathsPresent(*openCheckpoint(converted(theirs, "out.pt", {"--names", "torch"}))), ours);
    }

    void aChecksumOfOtherValuesIsNotCopied()
    {
        const auto input = fixture("mindspore_meaning/crc.safetensors");
        QVERIFY(QByteArray::fromStdString(contentsOf(input)).contains("crc_num"));
        const auto output = converted(input, "out.safetensors", {"--dtype", "float16"});
        QVERIFY(!QByteArray::fromStdString(contentsOf(output)).contains("crc_num"));
    }

    void olderWeightsBesideTheOutputAreNamed()
    {
        m_scratch->arrange("cp $F/layouts/llama_shards/* .");
        std::vector<std::string> arguments{
            "convert", fixture("layouts/llama"), m_scratch->path("model.safetensors"), "--force"};
        VERIFY_CONTAINS(runCli(arguments).output.simplified(), "still there: model.safetensors.index.json");

        arguments.insert(arguments.end(), {"--max-shard-size", "800"});
        VERIFY_CONTAINS(runCli(arguments).output.simplified(), "model.safetensors is still there");
    }

    void weightNormsOlderNamesPairWithItsNewer()
    {
        const auto diff =
            runCli({"diff", meaning("weight_norm_newer.pt"), meaning("weight_norm_older.pt"), "--json"});
        QCOMPARE(fieldOf(diff.json().value("tensors"), "status").join(' '), "identical identical identical");
    }
};

CKPTVIEW_TEST(TestRightWeights)
#include "right_weights_test.moc"
