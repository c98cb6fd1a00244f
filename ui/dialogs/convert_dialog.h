#pragma once

#include "core/convert/conversion.h"
#include "ui/jobs.h"

#include <QDialog>
#include <QTimer>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QProgressBar;

namespace ckptview::ui {

class TableView;

/// The options of a conversion beside a preview of what it will write.
class ConvertDialog final : public QDialog {
    Q_OBJECT

public:
    ConvertDialog(QWidget* parent, SurveyPtr survey);
    ~ConvertDialog() override;

    /// While it writes, stops that and stays open.
    void reject() override;

private:
    QFormLayout* makeForm();
    void browse();
    void followFormat();
    void followExtension();
    void followFolder(bool isFolder);
    ConvertOptions options() const;
    /// A bare name goes beside the input.
    std::string outputPath() const;

    void preview();
    void showPlan(std::shared_ptr<const Plan> plan);
    void confirm();
    void write(bool overwrites);
    void showStatus();
    void setBusy(bool isBusy);
    void say(const QString& text, bool isAlarm);

    SurveyPtr m_survey;
    /// Null while a newer one is worked out.
    std::shared_ptr<const Plan> m_plan;
    std::shared_ptr<const Conversion> m_conversion;
    Job m_previewJob;
    Job m_writeJob{Priority::Scan};
    /// Apart from the job's own, which would drop the news that the output was finished after all.
    std::stop_source m_stop;
    QTimer m_ticker;

    QWidget* m_inputs;
    QLineEdit* m_output;
    QComboBox* m_format;
    QCheckBox* m_folder;
    QComboBox* m_source;
    QCheckBox* m_decode;
    QCheckBox* m_average;
    QLineEdit* m_filter;
    QLineEdit* m_exclude;
    QCheckBox* m_skipDamaged;
    QComboBox* m_naming;
    QCheckBox* m_keepPrefix;
    QPlainTextEdit* m_renames;
    QComboBox* m_dtype;
    QLineEdit* m_shardSize;
    QLabel* m_summary;
    TableView* m_table;
    QLabel* m_notes;
    QLabel* m_message;
    QProgressBar* m_progress;
    QPushButton* m_convert;
    QPushButton* m_close;
};

void showConvertDialog(QWidget* parent, const SurveyPtr& survey);
/// Asks for a name, and saves in the background.
void saveTensorAsNpy(QWidget* parent, const SurveyPtr& survey, TensorId tensor);

} // namespace ckptview::ui
