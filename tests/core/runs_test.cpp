#include "core/layouts/browsing.h"
#include "core/layouts/run_finder.h"
#include "core/numerics/row_peaks.h"
#include "core/report/curve_chart.h"
#include "tests/support/command_line.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QJsonArray>
#include <QJsonDocument>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

using namespace ckptview;

class TestRuns : public QObject {
    Q_OBJECT

    static std::string inSweep(const std::string& name = {}) { return test::fixture("runs/sweep/" + name); }

    static QJsonValue runsOf(std::vector<std::string> arguments)
    {
        arguments.insert(arguments.begin(), {"runs", "--json"});
        return test::runCli(arguments).json();
    }

private slots:
    void findsRunsAtAnyDepthAndThroughNoLoop()
    {
        const test::ScratchFolder folder;
        folder.arrange("mkdir -p all/a/deep all/empty && cp -r $F/runs/sweep/healthy all/a/deep/run_10 && cp "
                       "-r $F/runs/sweep/slow all/a/deep/run_9 && ln -s .. all/a/loop");
        const auto runs = findRuns(folder.path("all"));
        QCOMPARE(runs.size(), 2U);
        QVERIFY(runs[0].folder.ends_with("run_9") && runs[1].folder.ends_with("run_10"));
        QVERIFY(runs[0].checkpoints.size() == 4 && runs[0].logs.size() == 1);
        QVERIFY(
            kindOfPath(folder.path("all")) == PathKind::Runs && kindOfPath(runs[0].folder) == PathKind::Run);
        PlaceEntry all{.path = folder.path("all")};
        countBelow(all);
        QVERIFY(all.runs == 2 && all.checkpoints == 8);
    }

    void filesOfTwoRunsAreNoTimeline()
    {
        const auto result = test::runCli({"run", inSweep("healthy/checkpoints/epoch_1.pt"),
            inSweep("healthy/checkpoints/epoch_2.pt"), inSweep("slow/checkpoints/epoch_3.pt")});
        QCOMPARE(result.status, 2);
        QVERIFY2(result.errors.contains("runs"), qPrintable(result.errors));
    }

    void showsOnlyTheSettingsThatDiffer()
    {
        const QJsonValue settings = runsOf({inSweep("healthy"), inSweep("slow")})["settings"];
        const auto keys = test::fieldOf(settings, "key");
        QVERIFY(keys.contains("config/lr") && keys.filter("output_dir").isEmpty());
        QCOMPARE(settings[keys.indexOf("config/lr")]["values"], (QJsonArray{0.05, 0.01}));
        QCOMPARE(runsOf({inSweep("healthy"), inSweep("optimizer_reset")})["settings"], QJsonArray());
    }

    void theBestCheckpointFollowsTheGoal()
    {
        const test::ScratchFolder folder;
        folder.arrange("cp -r $F/runs/sweep/healthy run");
        folder.write("run/metrics.csv", "step,val_loss,val_acc\n15,3,0.1\n30,1,0.2\n45,2,0.9\n60,4,0.5\n");
        QCOMPARE(runsOf({folder.path("run")})["runs"][0]["best"]["file"], "checkpoints/epoch_2.pt");
        const QJsonValue best = runsOf({folder.path("run"), "--best", "val_acc"})["runs"][0]["best"];
        QVERIFY(best["file"] == "checkpoints/epoch_3.pt" && best["value"] == 0.9);
    }

    void aResumedRunsLogsAllCount()
    {
        const test::ScratchFolder folder;
        folder.arrange("cp -r $F/runs/sweep/healthy run; cd run; rm metrics.csv; mkdir -p logs/version_0 "
                       "logs/version_1");
        folder.write("run/logs/version_0/metrics.csv", "step,val_loss\n15,3\n30,2\n45,0.5\n");
        folder.write("run/logs/version_1/metrics.csv", "step,val_loss\n45,4\n60,1\n");
        const QJsonValue best = runsOf({folder.path("run")})["runs"][0]["best"];
        QVERIFY(best["file"] == "checkpoints/epoch_4.pt" && best["value"] == 1);

        const auto rows =
            test::runCli({"run", folder.path("run"), "--csv", "--table", "metrics"}).output.split('\n');
        const auto column = rows[0].split(',').indexOf("val_loss (metrics.csv)");
        QList<double> values;
        for (const auto& row : rows.mid(1, 4)) {
            values << row.split(',').value(column).toDouble();
        }
        QCOMPARE(values, (QList<double>{3, 2, 4, 1}));
    }

    void aSubFoldersSettingsDoNotReplaceTheRunsOwn()
    {
        const test::ScratchFolder folder;
        folder.arrange("for r in 32 64; do cp -r $F/runs/sweep/healthy $r; mkdir $r/eval; "
                       "echo \"batch: $r\" >$r/opt.yaml; echo 'batch: 1' >$r/eval/opt.yaml; done");
        const QJsonValue settings = runsOf({folder.path("32"), folder.path("64")})["settings"];
        QCOMPARE(test::fieldOf(settings, "key"), QStringList{"opt/batch"});
        QCOMPARE(settings[0]["values"], (QJsonArray{32, 64}));
    }

    void weightsAloneArePairedByTheNumberThatCounts()
    {
        const test::ScratchFolder folder;
        folder.arrange("for r in a b; do mkdir $r; for n in 1 2 10; do "
                       "cp $F/layouts/llama/model.safetensors $r/resnet50_$n.safetensors; done; done");
        const QJsonValue comparison = runsOf({folder.path("a"), folder.path("b")})["comparison"];
        QCOMPARE(comparison["steps"].toArray().size(), 3);
        QCOMPARE(comparison["last_identical_step"], 10);
    }

    void variantsOfAnOnnxModelAreNoRun()
    {
        const test::ScratchFolder folder;
        folder.arrange(
            "mkdir hub run; for n in hub/model hub/model_quantized hub/model-q4f16 hub/model_qint8_avx512 "
            "run/model_1 run/model_2; do cp $F/onnx/cnn.onnx $n.onnx; done");
        QVERIFY(kindOfPath(folder.path("hub")) == PathKind::Checkpoint
            && kindOfPath(folder.path("run")) == PathKind::Run);
        const QJsonValue parts =
            test::runCli({"info", "--json", folder.path("hub")}).json()["files"][0]["parts"];
        QCOMPARE(test::fieldOf(parts, "role").join(' '), "weights ignored ignored ignored");
        QCOMPARE(parts[0]["file"], "model.onnx");
        QVERIFY(test::runCli({"check", folder.path("hub")}).output.contains("model_quantized.onnx"));
    }

    void twoRunsPartWhereTorchSaysTheyDo()
    {
        const QJsonValue comparison = runsOf({inSweep("healthy"), inSweep("optimizer_reset")})["comparison"];
        const auto figures =
            QJsonDocument::fromJson(test::contentsOf(test::fixture("runs/figures.json")).c_str());
        qsizetype step = 0;
        for (const auto expected : figures["distance"].toArray()) {
            QVERIFY(
                std::abs(comparison["steps"][step++]["rel_l2"].toDouble(-1) - expected.toDouble(1)) < 1e-12);
        }
        QCOMPARE(step, 4);
        QCOMPARE(comparison["last_identical_step"], 30);
        QCOMPARE(comparison["first_different_step"], 45);
    }

    void exportsAColumnForEachMetricAndDrawsEachRun()
    {
        const auto csv = test::runCli({"runs", inSweep(), "--csv", "--table", "metrics"}).output;
        QVERIFY2(
            csv.section('\n', 0, 0).contains("val_loss") && !csv.contains('{'), qPrintable(csv.left(200)));
        QCOMPARE(csv.count('\n'), 1 + 3 * 60);
        const auto html = test::runCli({"runs", inSweep(), "--html"}).output;
        QVERIFY(html.count("<svg") >= 2 && html.contains("fell from 30 to 15") && !html.contains("<script"));
    }

    void weakRowsOfAFusedProjectionAreNotDead()
    {
        const auto faintAmong = [](const std::vector<float>& rows) {
            RowPeaks peaks(1, 0);
            peaks.add(DType::Float32, std::as_bytes(std::span(rows)));
            return peaks.faintRows();
        };
        QCOMPARE(faintAmong({1e-7F, 1e-3F, 1e-3F, 1e-3F, 1, 1}), 0U);
        QCOMPARE(faintAmong({0, 1e-7F, 1, 1, 1, 1}), 2U);
        QCOMPARE(faintAmong({1e-20F, 1e-20F, 1e-20F, 1e-20F, 1, 1}), 4U);
    }

    void thinningKeepsASpike()
    {
        auto curve = std::make_shared<Curve>();
        for (int step = 0; step < 10'000; ++step) {
            curve->steps.push_back(step);
            curve->values.push_back(step == 4321 ? 50 : 1);
        }
        const auto points = thinned({.curve = curve}, 0, 9999, 20);
        QVERIFY(points.size() <= 80U);
        const auto peak = std::ranges::max(points, {}, &ChartPoint::y);
        QVERIFY(peak.x == 4321 && peak.y == 50);
    }
};

CKPTVIEW_TEST(TestRuns)

#include "runs_test.moc"
