#include "tests/support/command_line.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QDirIterator>
#include <QJsonArray>
#include <QJsonDocument>

using namespace ckptview::test;

/// Each kind of folder is one checkpoint, in which every file has a role or a reason.
class TestLayouts : public QObject {
    Q_OBJECT

private slots:
    void accountsForEveryFile_data()
    {
        QTest::addColumn<QString>("commands");
        QTest::addColumn<QString>("roles");
        QTest::addColumn<QString>("optimizers");
        QTest::addColumn<int>("parameters");
        // `roles` has an initial for each file, in the order of their paths.
        const auto row = [](const char* name, const char* commands, const char* roles, const char* optimizers,
                             int parameters) {
            QTest::newRow(name) << commands << roles << optimizers << parameters;
        };
        // Two matrices of 7 x 4, a norm, and in each of two layers 4 x 16 + 3 x 24 + 2 x 4.
        constexpr int kLlama = 2 * 28 + 4 + 2 * 144;
        // What Diffusers' num_parameters gives.
        constexpr int kUnet = 545;
        // Linear(4, 3), BatchNorm1d(3) and Linear(3, 2). The buffer "shift" passes for a parameter.
        constexpr int kNet = 15 + 6 + 8 + 2;
        row("save_pretrained", "cp -r $F/layouts/llama/. .", "ccw", "", kLlama);
        row("shards", "cp -r $F/layouts/llama_shards/. .", "ccwww", "", kLlama);
        row("a repository",
            "cp -r $F/layouts/llama/. .; mkdir .git; for f in .git/HEAD README.md tokenizer.json train.log; "
            "do echo x >$f; done",
            "iiccwil", "", kLlama);
        row("Trainer", "cp -r $F/folders/trainer_run/checkpoint-4/. .", "wosssc", "optimizer", kNet);
        row("Trainer with peft", "cp -r $F/layouts/trainer_lora/. .", "cwoss", "optimizer", 4 * 8);
        row("a run with one checkpoint", "cp -r $F/layouts/trainer_lora checkpoint-1", "cwoss", "optimizer",
            4 * 8);
        row("peft's default adapter", "cp -r $F/layouts/adapters/. .", "cwcw", "", 2 * 8);
        row("sentence-transformers", "cp -r $F/layouts/sentence/. .", "cwcwic", "", 15);
        row("pipeline", "cp -r $F/layouts/pipeline/. .", "ccciw", "", kUnet);
        row("a variant alone", "cp -r $F/layouts/pipeline/. .; rm unet/*l.safetensors", "cccw", "", kUnet);
        row("Diffusers' training", "cp -r $F/layouts/diffusers_training/. .", "oscwcw", "optimizer", kUnet);
        row("Accelerate", "cp -r $F/folders/accelerate/. .", "woss", "optimizer", kNet);
        row("Accelerate's FSDP", "cp -r $F/layouts/fsdp/. .", "ooww", "optimizer", kNet);
        row("distributed, in two", "cp -r $F/layouts/fsdp/opt* optim; cp -r $F/layouts/fsdp/pyt* model",
            "wwoo", "optim", kNet);
        row("LeRobot", "cp -r $F/folders/lerobot/. .", "cwooss", "optimizer", kNet);
        row("LeRobot's adapter",
            "cp -r $F/folders/lerobot/. .; cd pretrained_model; rm model.*; cp $F/layouts/adapters/ada* .",
            "cwcooss", "optimizer", 2 * 8);
        row("LeRobot's two optimizers",
            "cp -r $F/folders/lerobot/. .; cd training_state; mkdir actor; mv opt* actor; cp -r actor critic",
            "cwooooss", "actor/optimizer critic/optimizer", kNet);
        row("a file of any name",
            "cp $F/layouts/llama/model.* best.safetensors; cp $F/layouts/llama/config.json .", "wc", "",
            kLlama);
        row("a file for each rank",
            "for r in 0 1; do cp $F/layouts/llama/model.* model_rank_$r.safetensors; done", "ww", "", kLlama);
    }

    void accountsForEveryFile()
    {
        QFETCH(QString, commands);
        const ScratchFolder scratch;
        scratch.arrange(commands);
        const QDir folder(QString::fromStdString(scratch.path("")));
        QMap<QString, qint64> onDisk;
        for (QDirIterator each(folder.path(), QDir::Files | QDir::Hidden, QDirIterator::Subdirectories);
            each.hasNext();) {
            const QFileInfo file(each.next());
            onDisk[folder.relativeFilePath(file.filePath())] = file.size();
        }

        const auto info = infoOn(scratch.path(""));

        QMap<QString, qint64> listed;
        QMap<QString, QString> initials;
        qint64 usedBytes = 0;
        for (const QJsonValue part : info["parts"].toArray()) {
            const bool isIgnored = part["role"] == "ignored";
            listed[part["file"].toString()] = part["bytes"].toInteger();
            initials[part["file"].toString()] = part["role"].toString().left(1);
            usedBytes += isIgnored ? 0 : part["bytes"].toInteger();
            QCOMPARE(!part["note"].toString().isEmpty(), isIgnored);
        }
        QCOMPARE(fieldOf(info["parts"], "file").size(), onDisk.size());
        QCOMPARE(listed, onDisk);
        QCOMPARE(info["file_bytes"].toInteger(), usedBytes);
        QTEST(initials.values().join(""), "roles");
        QTEST(fieldOf(info["optimizers"], "path").join(' '), "optimizers");
        QTEST(info["model"]["parameters"].toInt(), "parameters");
    }

    void shardsAreTheWholeModel()
    {
        const auto whole = tensorsIn(fixture("layouts/llama/model.safetensors"));
        QCOMPARE(whole.size(), 3 + 2 * 9);
        QCOMPARE(tensorsIn(fixture("layouts/llama_shards")), whole);
        QCOMPARE(tensorsIn(fixture("layouts/llama_shards.zip")), whole);
    }

    void configIsReadBesideAUsualName()
    {
        const ScratchFolder scratch;
        scratch.arrange("cp $F/layouts/llama/* .; cp model.safetensors other.safetensors");
        const auto config = QJsonDocument::fromJson(contentsOf(scratch.path("config.json")).c_str()).object();

        QCOMPARE(infoOn(fixture("layouts/llama")).value("config"), config);
        QCOMPARE(infoOn(scratch.path("model.safetensors")).value("config"), config);
        QVERIFY(infoOn(scratch.path("other.safetensors")).value("config").isNull());
    }

    void configsReachTheSettingsOfADiff_data()
    {
        QTest::addColumn<QString>("folder");
        QTest::addColumn<QString>("commands");
        QTest::newRow("config/vocab_size") << "llama" << R"(sed -i 's/size": 7/size": 8/' config.json)";
        QTest::newRow("generation_config/use_cache")
            << "llama" << R"(sed -i 's/cache": true/cache": false/' gen*)";
        QTest::newRow("adapter_config/r") << "adapters" << R"(sed -i 's/"r": 1/"r": 9/' adapter_config.json)";
    }

    void configsReachTheSettingsOfADiff()
    {
        QFETCH(QString, folder);
        QFETCH(QString, commands);
        const ScratchFolder scratch;
        scratch.arrange("cp -r $F/layouts/" + folder + "/. .; " + commands);

        const auto diff =
            runCli({"diff", fixture("layouts/" + folder.toStdString()), scratch.path(""), "--json"}).json();

        QCOMPARE(fieldOf(diff["settings"], "key"), QStringList{QTest::currentDataTag()});
    }

    void settingsLeaveOutLogsAndPutChoicesFirst()
    {
        const ScratchFolder scratch;
        const auto later = scratch.copy("folders/trainer_run/checkpoint-4");
        const auto earlier = scratch.copy("folders/trainer_run/checkpoint-2");
        scratch.write("folders/trainer_run/checkpoint-2/config.json", R"({"dropout": 0.1})");
        scratch.write("folders/trainer_run/checkpoint-4/config.json", R"({"dropout": 0.2})");

        const auto keys = fieldOf(runCli({"diff", earlier, later, "--json"}).json().value("settings"), "key");

        QCOMPARE(keys.value(0), "config/dropout");
        QVERIFY(keys.contains("trainer_state/global_step"));
        QCOMPARE(keys.filter("log_history") + keys.filter("rng_state"), QStringList());
    }

    void metricsAreThoseOfTheCheckpointsOwnStep()
    {
        const ScratchFolder scratch;
        const auto folder = scratch.copy("layouts/trainer_lora");
        scratch.write("layouts/trainer_lora/trainer_state.json",
            R"({"global_step": 4, "log_history": [{"step": 2, "eval_loss": 0.75}, {"step": 4, "loss": 0.5}]})");

        QCOMPARE(infoOn(folder).value("metrics"), (QJsonObject{{"loss", 0.5}}));
    }
};

CKPTVIEW_TEST(TestLayouts)
#include "layouts_test.moc"
