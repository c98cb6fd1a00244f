#include "core/conventions/words.h"
#include "core/layouts/opening.h"
#include "tests/support/command_line.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QDir>
#include <QJsonArray>
#include <QJsonDocument>

using namespace ckptview;
using namespace ckptview::test;

/// A count or a name is right, or says how far it is a guess.
class TestLabels : public QObject {
    Q_OBJECT

    static QJsonArray groupsIn(const std::string& path)
    {
        return infoOn(path).value("optimizers")[0]["param_groups"].toArray();
    }

private slots:
    void aFindingSaysProbablyOnlyWhereOrderNamesTheSlot_data()
    {
        QTest::addColumn<bool>("isDoubted");
        QTest::newRow("saved") << false;
        QTest::newRow("shapes") << false;
        QTest::newRow("order") << true;
    }

    void aFindingSaysProbablyOnlyWhereOrderNamesTheSlot()
    {
        const std::string basis = QTest::currentDataTag();
        const auto path = fixture("meaning/basis_" + basis + ".pt");

        QCOMPARE(fieldOf(groupsIn(path), "names_basis"), QStringList{basis.c_str()});
        const auto messages = fieldOf(runCli({"check", path, "--json"}).json().value("findings"), "message");
        QCOMPARE(messages.size(), 1);
        VERIFY_CONTAINS(messages[0], "1.weight");
        QTEST(messages[0].contains("probably"), "isDoubted");
    }

    void aTrainersSlotsFollowNamedParameters_data()
    {
        QTest::addColumn<std::string>("folder");
        for (const std::string name : {"llama", "bert", "lora"}) {
            QTest::newRow(name.c_str()) << fixture("layouts/trainer_" + name);
        }
    }

    void aTrainersSlotsFollowNamedParameters()
    {
        QFETCH(std::string, folder);
        const auto truth = QJsonDocument::fromJson(contentsOf(folder + ".json").c_str())["groups"].toArray();

        const auto groups = groupsIn(folder);

        QCOMPARE(groups.size(), truth.size());
        QCOMPARE(groups[0]["names_basis"].toString(), "order");
        for (qsizetype index = 0; index < truth.size(); ++index) {
            QCOMPARE(
                groups[index]["names"].toVariant().toStringList(), truth[index].toVariant().toStringList());
        }
    }

    void sortedKeysOfAnUnknownFamilyGiveNoOrder()
    {
        const ScratchFolder scratch;
        scratch.arrange("cp $F/layouts/trainer_llama/* .; sed -i s/llama/unheard_of/ config.json");
        // The embedding and the head have one shape.
        QVERIFY(groupsIn(scratch.path("")).at(0)["names"][0].isNull());
    }

    void timmsOptimizersHaveTheirOwnNamesOrNone()
    {
        const auto optimizers = infoOn(fixture("meaning/timm_optimizers.pt")).value("optimizers").toArray();
        QCOMPARE(optimizers.size(), 17);
        QStringList wrong;
        QStringList named;
        for (const QJsonValue each : optimizers) {
            const auto truth = each["path"].toString();
            if (each["kind"].toString().compare(truth, Qt::CaseInsensitive) == 0) {
                named << truth;
            } else if (!each["kind"].isNull()) {
                wrong << truth + " as " + each["kind"].toString();
            }
        }
        QCOMPARE(wrong.join(", "), "");
        for (const auto* name : {"AdamP", "Lamb", "Lars", "Lion", "SGDP"}) {
            QVERIFY2(named.contains(name), name);
        }
    }

    void mindSporesOptimizersAreNoPartOfTheModel_data()
    {
        QTest::addColumn<std::string>("path");
        for (const auto& file :
            QDir(fixture("mindspore_meaning/optimizers").c_str()).entryInfoList(QDir::Files)) {
            QTest::newRow(qPrintable(file.baseName().toLower())) << file.filePath().toStdString();
        }
    }

    void mindSporesOptimizersAreNoPartOfTheModel()
    {
        QFETCH(std::string, path);
        const auto survey = surveyOf(openCheckpoint(path));
        QCOMPARE(spaced(survey->model().names, std::identity()), "linear.weight linear.bias");
        QCOMPARE(spaced(survey->training.optimizers, &Optimizer::kind).toLower(), QTest::currentDataTag());
    }

    void countsOnlyParameters()
    {
        const auto profiled = infoOn(fixture("meaning/profiled.pt"));
        QCOMPARE(profiled["model"]["parameters"].toInt(), 6);
        QCOMPARE(profiled["model"]["buffers"].toInt(), 2);

        const auto pairs = openCheckpoint(fixture("meaning/pairs.pdparams"));
        QCOMPARE(pathsPresent(*pairs).join(' '), "0.bias 0.weight 1.bias 1.weight 2.bias 2.weight");
        QCOMPARE(surveyOf(pairs)->totals.parameters, 6U + 6U + 9U);

        QCOMPARE(infoOn(fixture("meaning/with_strings.npz")).value("model")["parameters"].toInt(), 6);
    }

    void apexsLowestScaleIsTheScaler()
    {
        const auto survey =
            madeSurvey("{'model': {'w': '@2'}, 'amp': {'loss_scaler0': {'loss_scale': 512, "
                       "'unskipped': 3}, 'loss_scaler1': {'loss_scale': 8, 'unskipped': 0}}}");
        QVERIFY(survey->training.scaler);
        QCOMPARE(survey->training.scaler->scale, 8.0);
    }

    void anEpochOfMinusOneMeansFinished()
    {
        QVERIFY(madeSurvey("{'model': {'w': '@2'}, 'epoch': -1}")->training.isFinished);
        QVERIFY(!madeSurvey("{'model': {'w': '@2'}, 'epoch': 0}")->training.isFinished);
    }

    void namesAreMatchedByWholeWords()
    {
        QCOMPARE(spaced(wordsIn("val/bestLoss_2"), std::identity()), "val bestloss best loss");
        for (const auto* name : {"discriminator_loss", "trainLoss", "valloss", "loss/upscaled"}) {
            QVERIFY2(isLossName(name), name);
        }
        for (const auto* name : {"min_loss", "loss_scale", "glossary", "lossless"}) {
            QVERIFY2(!isLossName(name), name);
        }
        QVERIFY(isLowerBetter("top1_error") == true);
        QVERIFY(isLowerBetter("val_acc") == false);
        QVERIFY(!isLowerBetter("grad_accumulation") && !isLowerBetter("power") && !isLowerBetter("heatmap"));
        QVERIFY(numberAfterWord("zero_pp_rank_3_mp", "rank") == 3U);
        QVERIFY(!numberAfterWord("crank_3", "rank"));
        QCOMPARE(withoutWrappers("module.submodule._orig_mod.module"), "submodule.module");
    }

    void aFilesNameIsMatchedByWholeWords()
    {
        const ScratchFolder scratch;
        scratch.arrange("for stem in temp mp; do cp $F/pytorch/layers.pt ${stem}_rank_0.pt; done");
        QCOMPARE(runCli({"check", scratch.path("temp_rank_0.pt")}).status, 0);
        VERIFY_CONTAINS(runCli({"check", scratch.path("mp_rank_0.pt")}).output, "one rank's file");
    }
};

CKPTVIEW_TEST(TestLabels)
#include "labels_test.moc"
