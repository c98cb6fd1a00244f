#include "tests/support/command_line.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

using namespace ckptview::test;

/// `check` passes nothing that it has seen only in part.
class TestCoverage : public QObject {
    Q_OBJECT

    /// `commands` make the file or folder "x". `words` must stand in a message.
    static void addCase(
        const char* name, const QString& commands, const char* codes, int status, const char* words)
    {
        QTest::newRow(name) << commands << codes << status << words;
    }

    static QString inCopyOf(const QString& folder, const QString& commands = "true")
    {
        return "cp -r $F/" + folder + " x; cd x; " + commands;
    }

    static void addHealthyCases()
    {
        for (const auto* name : {"layouts/llama", "layouts/llama_shards", "layouts/llama_shards.zip",
                 "layouts/pipeline", "layouts/fsdp/pytorch_model_fsdp_0", "layouts/sentence",
                 "layouts/trainer_llama", "folders/lerobot", "meaning/harmless.pt",
                 "meaning/pickled_tensor.pkl", "mindspore_meaning/crc.safetensors"}) {
            addCase(name, QString("cp -r $F/%1 x").arg(name), "", 0, "");
        }
    }

    static void addIncompleteCases()
    {
        addCase("a component", inCopyOf("layouts/pipeline", "rm -r scheduler"), "incomplete", 1, "scheduler");
        addCase("a component's weights",
            inCopyOf("layouts/diffusers_training", "rm optimizer.bin unet_ema/*.safetensors"), "incomplete",
            1, "unet_ema");
        addCase("an optimizer's index", inCopyOf("layouts/fsdp", "rm optimizer_0/.metadata"),
            "incomplete not_read", 1, ".metadata");
        addCase("an optimizer's groups", inCopyOf("folders/lerobot", "rm training_state/*groups.json"),
            "incomplete", 1, "optimizer_param_groups.json");
        addCase("a rank", inCopyOf("programs/two_ranks", "rm __1_0.distcp"), "incomplete unreadable", 1,
            "__1_0.distcp");
        addCase("the weights", inCopyOf("layouts/trainer_llama", "rm model.safetensors"), "", 2,
            "weights are missing");
        addCase("all but the config", inCopyOf("layouts/llama", "rm model.safetensors"), "", 2,
            "weights are missing");
        addCase("a spoilt side file", inCopyOf("layouts/trainer_llama", "echo { >trainer_state.json"),
            "unreadable", 1, "trainer_state.json");
        addCase("no tensor", "cp $F/meaning/no_tensors.pt x", "empty_weights", 1, "holds no tensor");
        addCase(
            "ungathered", "cp $F/meaning/ungathered.pt x", "empty_weights", 1, "fc.weight has the shape [0]");
        addCase("an empty side file",
            inCopyOf("layouts/trainer_llama", "cp $F/meaning/no_tensors.pt scaler.pt"), "", 0, "");
    }

    static void addOmissionCases()
    {
        addCase("two formats", inCopyOf("layouts/llama", "cp $F/pytorch/layers.pt pytorch_model.bin"),
            "stale_files", 1, "loads model.safetensors,");
        addCase("a file and shards", inCopyOf("layouts/llama", "cp $F/layouts/llama_shards/model* ."),
            "stale_files", 1, "loads model.safetensors,");
        addCase("an index of lost shards",
            inCopyOf("layouts/llama", "cp $F/layouts/llama_shards/*.index.json ."), "stale_files", 1,
            "index.json");
        addCase("an index of the one file",
            inCopyOf("layouts/llama",
                R"(echo '{"weight_map": {"a": "model.safetensors"}}' >model.safetensors.index.json)"),
            "", 0, "");
        addCase("a stray shard",
            inCopyOf("layouts/llama_shards", "cp model-00001-* model-00003-of-00003.safetensors"),
            "stale_files", 1, "model-00003-of-00003");
        for (const auto* name : {"pytorch/layers.pt", "pytorch/layers_legacy.pt", "pytorch/layers.pt.gz",
                 "arrays/tensors.pkl", "arrays/version_1.npy"}) {
            addCase(
                name, QString("cp $F/%1 x; printf 'seven b' >>x").arg(name), "unread_bytes", 1, "7 bytes");
        }
        addCase("ranks",
            "mkdir x; for r in 0 1; do cp $F/pytorch/layers.pt x/mp_rank_0${r}_model_states.pt; done",
            "partly_checked", 1, "mp_rank_01_model_states.pt");
        addCase("a Trainer's ZeRO step",
            inCopyOf("layouts/trainer_llama",
                "mkdir global_step1; mv optimizer.pt global_step1/zero_pp_rank_0_mp_rank_00_optim_states.pt"),
            "incomplete not_read", 1, "mp_rank_00_model_states.pt, is missing");
        addCase("packed weights",
            inCopyOf("layouts/llama", R"(echo '{"quantization_config": {"bits": 4}}' >config.json)"),
            "partly_checked", 1, "packed");
        addCase(
            "other weights", inCopyOf("layouts/llama", "echo x >tf_model.h5"), "not_read", 0, "tf_model.h5");
        addCase("a small view", "cp $F/meaning/small_view.pt x", "unused_storage", 0, "no tensor shows");
    }

    static void addContentCases()
    {
        addCase("an optimizer beside sub-folders", inCopyOf("layouts/diffusers_training"), "non_finite", 1,
            "1 NaN");
        for (const auto* kind : {"pickle", "zip", "legacy"}) {
            addCase(kind, QString("cp $F/meaning/hidden_%1.pt x").arg(kind), "runs_code", 1, "posix.getcwd");
        }
        addCase("noise", "cp $F/meaning/hidden_noise.pt x", "runs_code", 1, "_load_from_bytes");
        addCase("MindSpore's checksum",
            "cp $F/mindspore_meaning/crc.safetensors y; (head -c -5 y; printf @; tail -c 4 y) >x",
            "checksum_mismatch", 1, "checksum");
    }

private slots:
    void checkSaysWhatIsAmiss_data()
    {
        QTest::addColumn<QString>("commands");
        QTest::addColumn<QString>("codes");
        QTest::addColumn<int>("status");
        QTest::addColumn<QString>("words");
        addHealthyCases();
        addIncompleteCases();
        addOmissionCases();
        addContentCases();
    }

    void checkSaysWhatIsAmiss()
    {
        QFETCH(QString, commands);
        QFETCH(QString, words);
        const ScratchFolder scratch;
        scratch.arrange(commands);

        const auto check = runCli({"check", scratch.path("x"), "--json"});

        const auto findings = check.json().value("findings");
        auto codes = fieldOf(findings, "code");
        codes.removeDuplicates();
        codes.sort();
        QTEST(codes.join(' '), "codes");
        QTEST(check.status, "status");
        VERIFY_CONTAINS(fieldOf(findings, "message").join('\n') + check.errors, words);
    }

    void oneShardIsNotTakenForTheModel()
    {
        const auto shard = fixture("layouts/llama_shards/model-00001-of-00002.safetensors");
        QCOMPARE(fieldOf(runCli({"check", shard, "--json"}).json().value("findings"), "code"),
            QStringList{"not_read"});
    }

    void anImportIsSpeltAsInTheFile()
    {
        // Protocol 2 has Python 2's names, and NumPy 2 moved its core.
        QVERIFY(fieldOf(infoOn(fixture("meaning/harmless.pt")).value("imports"), "name")
                .contains("__builtin__.set"));
        QVERIFY(fieldOf(infoOn(fixture("meaning/pairs.pdparams")).value("imports"), "name")
                .contains("numpy._core.multiarray._reconstruct"));
    }
};

CKPTVIEW_TEST(TestCoverage)
#include "coverage_test.moc"
