#include "core/analysis/adam_update.h"
#include "core/layouts/opening.h"
#include "tests/support/command_line.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QFile>
#include <QJsonArray>
#include <QJsonDocument>

#include <cmath>
#include <string>

using namespace ckptview;

/// Numbers that lie beside the weights, and must be taken neither for more nor for less than they are.
class TestAverages : public QObject {
    Q_OBJECT

    static std::string fileOf(const std::string& name) { return test::fixture("averages/" + name); }

    static double fact(const char* key)
    {
        return QJsonDocument::fromJson(QByteArray::fromStdString(test::contentsOf(fileOf("facts.json"))))
            .object()
            .value(key)
            .toDouble();
    }

    static QJsonValue findingsOn(const std::string& path)
    {
        return test::runCli({"check", path, "--json"}).json().value("findings");
    }

private Q_SLOTS:
    void theAverageIsTheLibrarysOwn_data()
    {
        QTest::addColumn<std::string>("truth");
        QTest::addColumn<QString>("remark");
        QTest::newRow("averaged.keras") << std::string("averaged.npz") << "the optimizer keeps";
        QTest::newRow("averaged.index") << std::string("averaged.npz") << "the optimizer keeps";
        QTest::newRow("biased.msgpack") << std::string("biased.npz") << "1 - decay^3";
    }

    void theAverageIsTheLibrarysOwn()
    {
        QFETCH(const std::string, truth);
        QFETCH(const QString, remark);
        const test::ScratchFolder folder;
        const auto output = folder.path("out.npz");
        const auto result = test::runCli({"convert", fileOf(QTest::currentDataTag()), output, "--ema"});
        QCOMPARE(result.status, 0);
        QVERIFY((result.output + result.errors).contains(remark));
        QCOMPARE(test::runCli({"diff", output, fileOf(truth)}).status, 0);
        QCOMPARE(test::runCli({"convert", fileOf(QTest::currentDataTag()), output, "--force"}).status, 0);
        QCOMPARE(test::runCli({"diff", output, fileOf(truth)}).status, 1);
    }

    void aRefusalSaysWhereTheAveragesLie_data()
    {
        QTest::addColumn<QString>("cause");
        QTest::newRow("averaged.weights.h5")
            << "may lie among the optimizer's numbered state (optimizer/vars/2,";
        QTest::newRow("unstepped.keras") << "has taken no step";
        QTest::newRow("chained.msgpack") << "opt_state/1/ema/dense/bias";
        QTest::newRow("cycling.keras") << "holds no EMA weights";
    }

    void aRefusalSaysWhereTheAveragesLie()
    {
        QFETCH(const QString, cause);
        const test::ScratchFolder folder;
        const auto result =
            test::runCli({"convert", fileOf(QTest::currentDataTag()), folder.path("out.npz"), "--ema"});
        QVERIFY2(result.errors.contains(cause), qPrintable(result.errors));
        QVERIFY(!QFile::exists(QString::fromStdString(folder.path("out.npz"))));
    }

    void aCyclingRateUnderAccumulationIsKerasOwn()
    {
        const auto info = test::infoOn(fileOf("cycling.keras"));
        const auto rate = info["optimizers"][0]["param_groups"][0]["lr"].toDouble();
        QVERIFY(std::abs(rate - fact("rate")) < 1e-8);
        QVERIFY(
            info["warnings"][0].toString().contains(QString("updates number %1.").arg(fact("iterations"))));
    }

    void accumulationConfusesNeitherAveragesNorSteps_data()
    {
        QTest::addColumn<std::string>("stem");
        for (const auto* version : {"3.9.2", "3.16.0"}) {
            QTest::newRow(version) << test::fixture(std::string("accumulation/") + version);
        }
    }

    void accumulationConfusesNeitherAveragesNorSteps()
    {
        QFETCH(const std::string, stem);
        const test::ScratchFolder folder;
        QCOMPARE(test::runCli({"convert", stem + ".keras", folder.path("out.npz"), "--ema"}).status, 0);
        QCOMPARE(test::runCli({"diff", folder.path("out.npz"), stem + ".npz"}).status, 0);

        const auto truth =
            QJsonDocument::fromJson(QByteArray::fromStdString(test::contentsOf(stem + ".json")));
        Progress progress;
        const auto found = adamUpdatesOf(surveyOf(openCheckpoint(stem + ".keras")), progress);
        QCOMPARE(found->updates.size(), 2U);
        for (const auto& update : found->updates) {
            const auto expected = truth[QString::fromStdString(update.slot->name)].toDouble();
            QVERIFY(std::abs(update.updateRms() - expected) < 1e-5);
        }
    }

    void aFailedCandidateIsNoError()
    {
        const auto info = test::infoOn(fileOf("search.pkl"));
        QCOMPARE(info["model"]["parameters"].toDouble(), fact("parameters"));
        QCOMPARE(test::runCli({"check", fileOf("search.pkl")}).status, 0);
        const auto spoilt = test::runCli({"check", fileOf("spoilt.pkl")});
        QCOMPARE(spoilt.status, 1);
        QVERIFY(spoilt.output.contains("coef_ holds 1 NaN") && !spoilt.output.contains("diverged"));
    }

    void weightsThatAreAllNanHaveNoNorm()
    {
        const test::ScratchFolder folder;
        std::string header = R"({"fc.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}})";
        header.insert(0, std::string(1, static_cast<char>(header.size())) + std::string(7, '\0'));
        folder.write("step_1.safetensors", header + std::string("\0\0\0\x40", 4));
        folder.write("step_2.safetensors", header + std::string("\0\0\xc0\x7f", 4));
        const auto run = test::runCli({"run", folder.path(""), "--no-cache", "--json"}).json();
        QCOMPARE(run["checkpoints"][0]["weight_l2"].toDouble(), 2.0);
        QVERIFY(run["checkpoints"][1]["weight_l2"].isNull());
    }

    void stateLostToACutIsNotCalledFrozen()
    {
        const test::ScratchFolder folder;
        const auto bytes = test::contentsOf(fileOf("chained.msgpack"));
        const auto cut = folder.write("cut.msgpack", bytes.substr(0, bytes.find("kernel", bytes.find("mu"))));
        const auto codes = test::fieldOf(findingsOn(cut), "code");
        QVERIFY(codes.contains("truncated") && !codes.contains("never_stepped"));
    }

    void anArchiveOfSeveralStepsHasNone()
    {
        const test::ScratchFolder folder;
        folder.arrange("tar cf run.tar -C $F/tensorflow run && tar cf one.tar -C $F/averages averaged.keras"
                       " && tar cf saved.tar -C $F/tensorflow saved_model");
        QVERIFY(test::infoOn(folder.path("run.tar")).value("step").isNull());
        QCOMPARE(test::infoOn(folder.path("one.tar")).value("step").toInt(), 3);
        QVERIFY(!test::fieldOf(findingsOn(folder.path("saved.tar")), "code").contains("not_read"));
    }
};

CKPTVIEW_TEST(TestAverages)
#include "averages_test.moc"
