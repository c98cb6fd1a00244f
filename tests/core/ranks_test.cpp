#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"
#include "tests/support/command_line.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QJsonArray>

using namespace ckptview;
using namespace ckptview::test;

/// The files of a parallel job are one checkpoint, with the tensors that the library itself gathers.
class TestRanks : public QObject {
    Q_OBJECT

    static std::vector<double> valuesOf(const Array& array)
    {
        return TensorReader(array).readDoubles(0, array.elements);
    }

    /// The messages of the findings of `check` with this severity.
    static QString findingsOn(const std::string& path, const char* severity)
    {
        QStringList messages;
        for (const QJsonValue finding :
            runCli({"check", path, "--json"}).json().value("findings").toArray()) {
            if (finding["severity"] == severity) {
                messages << finding["code"].toString() + ": " + finding["message"].toString();
            }
        }
        return messages.join('\n');
    }

    static QString inCopyOf(const QString& folder, const QString& commands)
    {
        return "cp -r $F/ranks/" + folder + " x; cd x; " + commands;
    }

    static QString asTrainer(const QString& commands)
    {
        return inCopyOf("zero2", R"(echo '{"global_step": 2}' >trainer_state.json; )" + commands);
    }

private slots:
    void joinsAsTheLibraryDoes_data()
    {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<int>("parameters");
        // The head is the embedding; torch's sharded safetensors keep no tie. The buffer counts where
        // nothing marks it.
        constexpr int kNet = 7 * 5 + 13 * 5 + 13 + 5 * 13 + 1;
        for (const auto* name : {"zero0", "zero1", "zero2", "zero3", "zero2_wide"}) {
            QTest::newRow(name) << std::string(name) << kNet;
        }
        QTest::newRow("fsdp") << std::string("fsdp") << kNet + 5;
        QTest::newRow("hsdp") << std::string("hsdp") << kNet + 5;
        QTest::newRow("fsdp_tp") << std::string("fsdp_tp") << kNet + 5 - 11;
        QTest::newRow("sharded") << std::string("sharded") << kNet + 5 + 7 * 5;
        QTest::newRow("sharded_tensors") << std::string("sharded_tensors") << 3 * 6;
    }

    void joinsAsTheLibraryDoes()
    {
        QFETCH(std::string, name);
        const auto path = fixture("ranks/" + name);
        const auto joined = openCheckpoint(path);
        const auto whole = openCheckpoint(path + ".safetensors");
        for (const auto& tensor : whole->tensors) {
            const auto id =
                joined->find(joined->parts.front().key.empty() ? tensor.path.substr(6) : tensor.path);
            QVERIFY2(id, tensor.path.c_str());
            const auto& array = joined->array(id.value_or(kNoTensor));
            QVERIFY2(array.shape == tensor.array->shape && valuesOf(array) == valuesOf(*tensor.array),
                tensor.path.c_str());
        }
        QTEST(infoOn(path).value("model")["parameters"].toInt(), "parameters");
        QCOMPARE(findingsOn(path, "error") + findingsOn(path, "warning"), "");

        const ScratchFolder scratch;
        const auto converted = scratch.path("out.safetensors");
        QCOMPARE(runCli({"convert", path, converted}).status, 0);
        QCOMPARE(runCli({"diff", converted, path}).status, 0);
    }

    void zeroHasItsTrainingState()
    {
        // Its first group is two flat vectors, and down.weight is frozen.
        const auto info = infoOn(fixture("ranks/zero3"));
        const auto groups = info["optimizers"][0]["param_groups"].toArray();
        QCOMPARE(info["step"], 2);
        QCOMPARE(info["optimizers"][0]["kind"], "AdamW");
        QCOMPARE(groups[0]["names"], (QJsonArray{"embed_tokens.weight", "up.weight"}));
        QCOMPARE(groups[1]["names"], (QJsonArray{"gain", "up.bias"}));
        QCOMPARE(groups[0]["weight_decay"], 0.1);
        QCOMPARE(fieldOf(groups, "names_basis"), (QStringList{"saved", "saved"}));
        QVERIFY(info["grad_scaler"].isNull());
        VERIFY_CONTAINS(runCli({"info", fixture("ranks/zero3")}).output, "last_batch_iteration");
        for (const auto* name : {"ranks/zero0", "ranks/zero2"}) {
            QCOMPARE(infoOn(fixture(name)).value("grad_scaler")["scale"], 256);
            QCOMPARE(infoOn(fixture(name)).value("optimizers").toArray().size(), 1);
        }
    }

    void stepsAreARunOfWhichLatestNamesOne()
    {
        const ScratchFolder scratch;
        scratch.arrange(inCopyOf("zero1", "printf global_step1 >latest"));
        QCOMPARE(infoOn(scratch.path("x")).value("step"), 1);
        QCOMPARE(infoOn(scratch.path("x/latest")).value("step"), 1);
        VERIFY_CONTAINS(runCli({"info", scratch.path("x")}).output, "which its file latest names");

        scratch.arrange("cp $F/pytorch/layers.pt x/pytorch_model.bin");
        const auto run = runCli({"run", scratch.path("x"), "--no-cache", "--json"}).json();
        QCOMPARE(fieldOf(run["checkpoints"], "file"), (QStringList{"global_step1", "global_step2"}));
        QVERIFY(runCli({"run", fixture("ranks/fsdp"), "--no-cache", "--json"})
                    .json()
                    .value("checkpoints")
                    .toArray()
                    .size()
            <= 1);
    }

    void aTrainersModelIsTheFloat32One_data()
    {
        QTest::addColumn<QString>("commands");
        QTest::addColumn<QString>("dtype");
        QTest::newRow("whole") << "true" << "float32";
        QTest::newRow("without a rank") << "rm */*rank_1_*" << "bfloat16";
        QTest::newRow("without the step") << "rm -r global_step2" << "bfloat16";
        QTest::newRow("an adapter")
            << "mv model.safetensors adapter_model.safetensors; echo {} >adapter_config.json" << "bfloat16";
    }

    void aTrainersModelIsTheFloat32One()
    {
        QFETCH(QString, commands);
        const ScratchFolder scratch;
        scratch.arrange(asTrainer("true"));
        QCOMPARE(runCli({"convert", fixture("ranks/zero2"), scratch.path("x/model.safetensors"), "--dtype",
                            "bfloat16"})
                     .status,
            0);
        scratch.arrange("cd x; " + commands);

        const auto checkpoint = openCheckpoint(scratch.path("x"));
        QCOMPARE(infoOn(scratch.path("x")).value("model")["path"], "model");
        const auto& weight = checkpoint->array(checkpoint->find("model/up.weight").value_or(TensorId{}));
        QTEST(QString::fromStdString(std::string(weight.dtypeName())), "dtype");
        QVERIFY(!findingsOn(scratch.path("x"), "warning").contains("stale"));
    }

    void aFaultyRankIsNamedAndNotConverted_data()
    {
        QTest::addColumn<QString>("commands");
        QTest::addColumn<QString>("words");
        const auto row = [](const char* name, const char* folder, const char* commands, const char* words) {
            QTest::newRow(name) << inCopyOf(folder, commands) << words;
        };
        row("the first", "zero2", "rm */zero_pp_rank_0_*", "lacks rank 0 (zero_pp_rank_0_mp_rank_00_optim");
        row("the eleventh", "zero2_wide", "rm */*rank_10_*", "of 11 ranks, it lacks rank 10");
        row("all", "zero2_wide", "rm */*optim*", "and 7 more");
        row("all of stage 3", "zero3", "rm */*optim*", "lacks rank 0");
        row("a model file", "zero3", "rm */zero_pp_rank_2_*", "rank 2 (zero_pp_rank_2_mp_rank_00_model");
        row("cut late", "zero2", "truncate -s -30 */*rank_1_*",
            "zero_pp_rank_1_mp_rank_00_optim_states.pt: The file is truncated");
        row("cut early", "zero3", "truncate -s 300 */bf16*rank_0_*",
            "rank_0_mp_rank_00_optim_states.pt: the file is truncated");
        row("of another step", "zero1", "cp global_step1/*rank_1_* global_step2",
            "its optimizer is at step 1");
        row("of another world", "zero2", "cp $F/ranks/zero2_wide/*/*rank_1_* global_step2",
            "one of 11 ranks");
        row("an optimizer's", "fsdp", "rm optim*1.pt", "rank 1 (optim_world_size_3_rank_1.pt)");
        row("a replica", "hsdp", "rm *3.pt", "rank 3 (model_world_size_4_rank_3.pt)");
        row("the last, by the mesh", "fsdp_tp", "for r in 0 1 2; do mv *_$r.pt rank0$r.pt; done; rm *_3.pt",
            "rank 3 (rank03.pt)");
        row("of ShardedTensors", "sharded_tensors", "rm *2.pt", "rank 2 (model_rank2.pt)");
        row("of safetensors", "sharded", "rm shard-00001*", "rank 0 (shard-00001-");
        row("of safetensors, cut", "sharded", "truncate -s 50 shard-00003*", "shard-00003");
        row("Megatron's", "megatron", "rm -r mp_rank_01_001", "rank 3 (mp_rank_01_001)");
    }

    void aFaultyRankIsNamedAndNotConverted()
    {
        QFETCH(QString, commands);
        QFETCH(QString, words);
        const ScratchFolder scratch;
        scratch.arrange(commands);

        VERIFY_CONTAINS(findingsOn(scratch.path("x"), "error"), words);
        QCOMPARE(runCli({"convert", scratch.path("x"), scratch.path("out.safetensors")}).status, 2);
        QVERIFY(!QFile::exists(scratch.path("out.safetensors").c_str()));
    }

    void whatOtherRanksHoldOutlivesALostOne()
    {
        // Each of the three ranks has 34 of the first group's 100 elements, and the embedding is its
        // first 35.
        const ScratchFolder scratch;
        scratch.arrange(inCopyOf("zero2", "rm */*rank_2_*"));
        const auto present = pathsPresent(*openCheckpoint(scratch.path("x")));
        QVERIFY(present.contains("model/embed_tokens.weight") && !present.contains("model/up.weight"));
    }

    void aFlippedWeightFailsItsRanksChecksum()
    {
        const ScratchFolder scratch;
        const std::string file = "ranks/zero2/global_step2/zero_pp_rank_0_mp_rank_00_optim_states.pt";
        const auto whole = openCheckpoint(fixture("ranks/zero2.safetensors"));
        auto bytes = contentsOf(fixture(file));
        const auto embedding =
            valueBytesOf(whole->array(whole->find("model/embed_tokens.weight").value_or(TensorId{})));
        bytes.at(bytes.find(embedding.substr(0, 16))) ^= 1;
        const auto folder = scratch.copy("ranks/zero2");
        scratch.write(file, bytes);

        VERIFY_CONTAINS(findingsOn(folder, "error"), "of global_step2/zero_pp_rank_0_");
        QCOMPARE(runCli({"convert", folder, scratch.path("out.safetensors")}).status, 2);
    }

    void whatIsNotJoinedIsSaid_data()
    {
        QTest::addColumn<QString>("commands");
        QTest::addColumn<std::string>("opened");
        QTest::addColumn<QString>("words");
        const auto row = [](const char* folder, const char* commands, const char* opened, const char* words) {
            QTest::addRow("%s %s %s", folder, commands, opened)
                << inCopyOf(folder, commands) << std::string(opened) << words;
        };
        row("zero2", "mv */* .", "mp_rank_00_model_states.pt",
            "share of a DeepSpeed ZeRO checkpoint. For the whole, open the folder");
        row("zero2", "mv */* .", "zero_pp_rank_1_mp_rank_00_optim_states.pt", "share of a DeepSpeed");
        row("fsdp", "true", "model_world_size_3_rank_1.pt", "open the folder");
        row("sharded", "true", "shard-00002-model-00001-of-00001.safetensors", "share of torch's sharded");
        row("megatron", "true", "mp_rank_00_001", "share of a Megatron");
        row("megatron", "true", "", "each is shown as a network");
        row("zero2", "cp $F/ranks/zero2_wide/*/*rank_7_* global_step2", "",
            "rank_7_mp_rank_00_optim_states.pt is left from another save");
        row("zero2", "cp $F/ranks/zero2_wide/*/mp_* global_step2", "", "do not say how they join");
        row("zero2", "cd global*; for f in *; do cp $f $(echo $f | sed s/rank_00/rank_01/); done", "",
            "each is a network");
    }

    void whatIsNotJoinedIsSaid()
    {
        QFETCH(QString, commands);
        QFETCH(std::string, opened);
        QFETCH(QString, words);
        const ScratchFolder scratch;
        scratch.arrange(commands);
        VERIFY_CONTAINS(findingsOn(scratch.path("x/" + opened), "warning"), words);
    }

    void megatronsRanksAreNetworks()
    {
        const auto info = infoOn(fixture("ranks/megatron"));
        QCOMPARE(info["step"], 20);
        QCOMPARE(fieldOf(info["networks"], "path"),
            (QStringList{"mp_rank_00_000/model", "mp_rank_00_001/model", "mp_rank_01_000/model",
                "mp_rank_01_001/model"}));
    }

    void aGgufFileEqualsItsSource()
    {
        for (const std::string name : {"llama", "mixtral", "qwen3"}) {
            const auto source = fixture("converted/" + name);
            const auto tensors = static_cast<int>(openCheckpoint(source)->tensors.size());
            for (const auto& result : {runCli({"diff", source, source + ".gguf", "--json"}),
                     runCli({"diff", source + ".gguf", source, "--json"})}) {
                QCOMPARE(result.status, 0);
                QCOMPARE(result.json().value("summary")["identical"], tensors);
            }
        }
    }

    void aGgufFileOfAnUnknownConversionIsNotPaired()
    {
        const auto source = fixture("converted/gemma");
        QCOMPARE(runCli({"diff", source, source + ".gguf", "--json"}).json().value("summary")["changed"], 0);
        VERIFY_CONTAINS(runCli({"diff", source, source + ".gguf"}).output, "architecture \"gemma\"");
    }
};

CKPTVIEW_TEST(TestRanks)
#include "ranks_test.moc"
