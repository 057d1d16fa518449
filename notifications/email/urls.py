from django.urls import path

from notifications.email import views

urlpatterns = [path("settings/email", views.email_settings, name="email_settings")]
